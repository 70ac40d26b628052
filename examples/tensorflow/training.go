package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
)

// lastNodeWait is how long a lost worker of a parameter-server job holds out for its old address.
const lastNodeWait = 30 * time.Second

// A training is the AM's logic: a job's roles and rules, declared to a fleet.
type training struct {
	job     *job
	rm      *amrm.Client
	master  *appclient.Master
	address string // of the rendezvous

	fleet  *fleet.Fleet
	roster *roster
}

func newTraining(j *job, rm *amrm.Client, master *appclient.Master, address string) (*training, error) {
	t := &training{job: j, rm: rm, master: master, address: address}
	cfg := fleet.Config{Master: master}
	gang := fleet.Gang{Timeout: j.AllocationTimeout, RestartTogether: j.Strategy != hops}
	if j.AllocationTimeout > 0 {
		gang.MaxTries = 1
	}
	if j.Strategy == parameterServer {
		gang.ReplacedAlone = []string{worker}
	}
	for priority, name := range roleNames {
		if j.Roles[name].Count == 0 {
			continue
		}
		size, err := t.fit(name)
		if err != nil {
			return nil, err
		}
		r := j.rules(name)
		r.Name, r.Count, r.Launch = name, j.Roles[name].Count, t.launch
		r.Request = amrm.Request{Resource: size, Priority: int32(priority)}
		cfg.Roles, gang.Roles = append(cfg.Roles, r), append(gang.Roles, name)
	}
	cfg.Gangs = []fleet.Gang{gang}
	var err error
	t.fleet, err = fleet.New(rm, cfg)
	t.roster = newRoster(t.fleet, j, t.tell)
	return t, err
}

// rules says what the end of a role's task means. The lead's role decides
// success. Only workers and the evaluator get retries, and under Hops's rules none does.
func (j *job) rules(name string) fleet.Role {
	r := fleet.Role{Kind: fleet.Support, Retry: fleet.Retry{Max: fleet.NoRetries}}
	switch name {
	case j.lead():
		r.Kind = fleet.Batch
	case evaluator:
		r.Kind = fleet.Sidecar
	}
	if j.Strategy == hops {
		r.Retry.CountLosses = true
	} else if name == worker || name == evaluator {
		r.Retry.Max = cmp.Or(j.Retries, fleet.NoRetries)
	}
	if j.Strategy == parameterServer && name == worker {
		r.LastNodeWait = lastNodeWait
	}
	return r
}

// fit lowers a role's size to what the cluster grants, and tells the submitter.
func (t *training) fit(name string) (records.Resource, error) {
	wanted, cluster := t.job.Roles[name], t.rm.Registration()
	limit := cluster.MaxResource
	switch {
	case cluster.Lost:
		return wanted.size(), nil
	case wanted.GPUs > 0 && limit.Get(records.GPU).Value == 0:
		return limit, fmt.Errorf("--gpus %d is refused: the cluster has no %s", wanted.GPUs, records.GPU)
	case wanted.GPUs > 0 && !cluster.SchedulesVCores:
		return limit, fmt.Errorf("--gpus %d is refused: the cluster schedules by memory alone, and grants no %s", wanted.GPUs, records.GPU)
	case !cluster.SchedulesVCores:
		limit.VCores = 1
	}
	lower := func(amount *int, most int64, unit string) {
		if int64(*amount) > most {
			t.tell(name, fmt.Sprintf("%d %s lowered to the cluster's maximum of %d", *amount, unit, most))
			*amount = int(most)
		}
	}
	lower(&wanted.MemoryMB, limit.MemoryMB, "MB")
	lower(&wanted.VCores, int64(limit.VCores), "vcores")
	lower(&wanted.GPUs, limit.Get(records.GPU).Value, "GPUs")
	return wanted.size(), nil
}

// tell puts a line on the submitter's console.
func (t *training) tell(subject, news string) {
	log := t.rm.Config().Logger
	log.Info("told the submitter", "subject", subject, "news", news)
	if err := t.master.Announce(appclient.Task{Name: subject, State: news}); err != nil {
		log.Warn("the submitter could not be told", "error", err)
	}
}

// launch starts the wrapper, with Hops's variables.
func (t *training) launch(task fleet.Task) (records.Launch, error) {
	j, granted := t.job, task.Container.Resource
	env := map[string]string{
		"YARNTF_JOB_NAME":       task.Role,
		"YARNTF_TASK_INDEX":     strconv.Itoa(task.Index),
		"YARNTF_ATTEMPT":        strconv.Itoa(task.Attempt),
		"YARNTF_WORKERS":        strconv.Itoa(j.Roles[worker].Count),
		"YARNTF_PSES":           strconv.Itoa(j.Roles[ps].Count),
		"YARNTF_MEMORY":         fmt.Sprint(granted.MemoryMB),
		"YARNTF_VCORES":         fmt.Sprint(granted.VCores),
		"YARNTF_GPUS":           fmt.Sprint(granted.Get(records.GPU).Value),
		"YARNTF_APPLICATION_ID": task.Container.ID.Attempt.Application.String(),
		"YARNTF_AM_ADDRESS":     t.address,
		"YARNTF_HOME_DIR":       j.HomeDir,
	}
	if j.Protocol != "" {
		env["YARNTF_PROTOCOL"] = j.Protocol
	}
	if j.TensorBoard && task.Role == j.lead() && task.Index == 0 {
		env["YARNTF_TENSORBOARD"] = "true"
	}
	if task.Role == worker || task.Role == chief {
		env["YARNTF_TB_DIR"] = "tensorboard_" + strconv.Itoa(task.Index)
	}
	if port := t.roster.lastPort(task); port != 0 {
		env[portVariable] = strconv.Itoa(port)
	}
	binary, ok := t.master.Binary()
	if !ok {
		return records.Launch{}, errors.New("the application was submitted without its binary")
	}
	files := t.master.Files()
	files[taskBinary] = binary
	return records.Launch{Args: []string{"./" + taskBinary, asTask}, Env: env, Files: files}, nil
}
