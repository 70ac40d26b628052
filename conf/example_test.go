package conf_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/conf"
)

func ExampleNew() {
	c := conf.New(map[string]string{"yarn.resourcemanager.hostname": "rm.example.com"})
	fmt.Println(c.Get("yarn.resourcemanager.scheduler.address"))
	fmt.Println(c.Duration("yarn.resourcemanager.connect.max-wait.ms", time.Millisecond))
	// Output:
	// rm.example.com:8030
	// 15m0s <nil>
}

func ExampleConfig_ForContainers() {
	c := conf.New(map[string]string{"fs.defaultFS": "hdfs://nn", "my.batch.size": "64", "my.password": "hunter2"})
	env, err := c.ForContainers("my.batch.size")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(env) // for records.Launch.Env
	// Output: map[SPINDLE_CONF:?fs.defaultFS=hdfs%3A%2F%2Fnn&my.batch.size=64]
}

func ExampleNewRacks() {
	racks := conf.NewRacks(func(_ context.Context, hosts []string) ([]string, error) {
		racks := make([]string, len(hosts))
		for i, host := range hosts {
			row, _, _ := strings.Cut(host, "-")
			racks[i] = "/" + row
		}
		return racks, nil
	})
	fmt.Println(racks.Resolve(context.Background(), []string{"r1-n7", "r2-n3"}))
	// Output: [/r1 /r2] <nil>
}
