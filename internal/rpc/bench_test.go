//go:build unix

package rpc

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/sasl"
)

// BenchmarkLoopback reports the client's CPU. The servers are this same
// benchmark in a child process, which lives until its input is closed.
func BenchmarkLoopback(b *testing.B) {
	const childMark = "RPC_BENCHMARK_SERVER"
	if os.Getenv(childMark) != "" {
		serveBenchmark(b)
	}
	child := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkLoopback$")
	child.Env = append(os.Environ(), childMark+"=1")
	input, err := child.StdinPipe()
	require.NoError(b, err)
	output, err := child.StderrPipe()
	require.NoError(b, err)
	require.NoError(b, child.Start())
	defer func() {
		input.Close()
		_ = child.Wait()
	}()
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(b, err)
	addresses := strings.Fields(line)

	b.Run("bare sockets", func(b *testing.B) {
		socket, err := net.Dial("tcp", addresses[1])
		require.NoError(b, err)
		defer socket.Close()
		message := make([]byte, 100)
		measureCPU(b, func() error {
			_, _ = socket.Write(message)
			_, err := io.ReadFull(socket, message)
			return err
		})
	})
	for _, bench := range []struct {
		name, method string
		level        sasl.Protection
		redial       bool
	}{
		{"empty", "echo", sasl.Authentication, false},
		{"empty with integrity", "echo", sasl.Integrity, false},
		{"empty with privacy", "echo", sasl.Privacy, false},
		{"300 KB", "m", sasl.Authentication, false},
		{"300 KB with privacy", "m", sasl.Privacy, false},
		{"3 MB with privacy", "larger", sasl.Privacy, false},
		{"new connection", "echo", sasl.Authentication, true},
	} {
		b.Run(bench.name, func(b *testing.B) {
			c := NewClient(Config{
				Protocol: ProtocolScheduler, Addresses: addresses[:1],
				Auth: as(Credentials{Token: tokenNamed("id1")}), Protection: []sasl.Protection{bench.level},
			})
			defer c.Close()
			measureCPU(b, func() error {
				if bench.redial {
					retire(c)
				}
				reply, err := c.Do(b.Context(), Request{Method: bench.method})
				reply.Free()
				return err
			})
		})
	}
}

func measureCPU(b *testing.B, op func() error) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.ReportAllocs()
	start := cpu()
	for b.Loop() {
		if err := op(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(cpu()-start)/float64(b.N), "cpu-ns/op")
}

func serveBenchmark(b *testing.B) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	larger := pattern(3_000_000)
	cfg := serverConfig(func(context.Context, *Incoming) ([]byte, error) { return larger[:300_000], nil })
	cfg.Methods["larger"] = func(context.Context, *Incoming) ([]byte, error) { return larger, nil }
	Serve(l, cfg)
	bare, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	go func() {
		for socket, err := bare.Accept(); err == nil; socket, err = bare.Accept() {
			_, _ = io.Copy(struct{ io.Writer }{socket}, struct{ io.Reader }{socket})
		}
	}()
	fmt.Fprintln(os.Stderr, l.Addr(), bare.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}
