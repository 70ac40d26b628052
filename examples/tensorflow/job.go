package main

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// Roles have TensorFlow's names.
const (
	worker    = "worker"
	ps        = "ps"
	chief     = "chief"
	evaluator = "evaluator"
)

// roleNames is in the order of priority, which for the first two is Hops's.
var roleNames = []string{worker, ps, chief, evaluator}

// The values of --strategy.
const (
	hops            = ""
	mirrored        = "mirrored"
	parameterServer = "parameter-server"
)

// A job is what the AM and the wrappers need to know. It travels as a staged
// file, so the script's arguments and variables never meet a shell or a launch script.
type job struct {
	Name     string
	Strategy string
	Roles    map[string]role
	Retries  int

	AllocationTimeout, StartTimeout time.Duration

	Python, Main string
	Args         []string
	Env          map[string]string
	// Files are the names that --files gave. Archives are not among them.
	Files []string

	Protocol, HomeDir, Domain string
	TensorBoard, Debug        bool
}

type role struct{ Count, MemoryMB, VCores, GPUs int }

func (r role) size() records.Resource {
	size := records.Resource{MemoryMB: int64(r.MemoryMB), VCores: int32(r.VCores)}
	if r.GPUs > 0 {
		size = size.With(records.GPU, int64(r.GPUs))
	}
	return size
}

// lead is the role whose first task the submitter follows, and which has TensorBoard.
func (j *job) lead() string {
	if j.Strategy == parameterServer {
		return chief
	}
	return worker
}

func (j *job) logger() *slog.Logger {
	level := slog.LevelInfo
	if j.Debug {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

const jobFile = "__yarntf_job__"

// encode uses gob because arguments need not be UTF-8.
func (j *job) encode() ([]byte, error) {
	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(j)
	return b.Bytes(), err
}

// loadJob reads the job in a container's working directory.
func loadJob() (*job, error) {
	var j job
	encoded, err := os.ReadFile(jobFile)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&j)
	}
	if err != nil {
		return nil, fmt.Errorf("read the job: %w", err)
	}
	return &j, nil
}
