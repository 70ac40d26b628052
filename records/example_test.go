package records_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

func ExampleParseContainerID() {
	id, err := records.ParseContainerID("container_e03_1700000000000_0042_01_000007")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(id.Attempt.Application)
	fmt.Println(id.Attempt)
	fmt.Println("epoch", id.Epoch(), "sequence", id.Sequence())
	// Output:
	// application_1700000000000_0042
	// appattempt_1700000000000_0042_000001
	// epoch 3 sequence 7
}

func ExampleResource_WithQuantity() {
	task := records.Resource{MemoryMB: 1024, VCores: 1}.WithQuantity("scratch", records.Quantity{Value: 512, Unit: "Mi"})
	fmt.Println(task.Times(4))
	fmt.Println(task.Times(4).Get("scratch").In("Gi"))
	// Output:
	// <memory:4096, vCores:4, scratch: 2048Mi>
	// 2 true
}

// Only a failure should use up one of a task's retries.
func ExampleExitStatus_Class() {
	for _, status := range []records.ExitStatus{0, 1, records.StatusPhysicalMemory, records.StatusPreempted} {
		fmt.Printf("%v: %v, failure: %t\n", status, status.Class(), status.Class().IsFailure())
	}
	// Output:
	// 0: succeeded, failure: false
	// 1: failed, failure: true
	// -104 (physical memory exceeded): out of memory, failure: true
	// -102 (preempted): preempted, failure: false
}

// Arguments and variables need no quoting. Secrets travel in the container's
// credentials rather than in its launch script, and never print.
func ExampleLaunch() {
	l := records.Launch{
		Args:        []string{"./worker", "--config", `{"price": {"max": "$5"}}`},
		Env:         map[string]string{"GREETING": "it's all literal"},
		ExpandedEnv: map[string]string{"PATH": "$PWD/tools/bin:$PATH"},
		Secrets:     map[string]records.Secret{"database": records.NewSecret("hunter2")},
		Retry:       records.Retry{Max: 2, Interval: 5 * time.Second},
	}
	fmt.Println(l.Args[2], l.Secrets)
	// Output: {"price": {"max": "$5"}} map[database:[redacted]]
}

func ExampleRemoteError() {
	err := fmt.Errorf("report: %w", &records.RemoteError{
		Class: "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException", Message: "it is not in the RM",
	})
	fmt.Println(errors.Is(err, records.ErrApplicationNotFound))
	if remote, ok := errors.AsType[*records.RemoteError](err); ok {
		fmt.Println(remote.Message)
	}
	// Output:
	// true
	// it is not in the RM
}
