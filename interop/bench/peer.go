//go:build hadoop

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// A peer is a process that stays up, and so stays warm, from round to round.
// Each line that it is sent takes it one step on; see workload.Round.
type peer struct {
	meter
	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Scanner
	stderr  bytes.Buffer
}

func startPeer(cmd *exec.Cmd) (*peer, error) {
	p := &peer{cmd: cmd}
	cmd.Stderr, cmd.WaitDelay = &p.stderr, time.Second
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.pid, p.orders, p.answers = cmd.Process.Pid, orders, bufio.NewScanner(answers)
	return p, nil
}

// alone runs a round that involves no server of ours.
func (p *peer) alone() (sample, error) { return p.round(func() {}, func() {}) }

// step returns what follows the word that the peer must answer with. Other lines are not for us.
func (p *peer) step(word string) (string, error) {
	_, err := io.WriteString(p.orders, "\n")
	for err == nil && p.answers.Scan() {
		if rest, ok := strings.CutPrefix(p.answers.Text(), word); ok {
			return strings.TrimSpace(rest), nil
		}
	}
	return "", fmt.Errorf("it ended before it was %s", word)
}

// round calls open and shut just within and just after the measured part.
func (p *peer) round(open, shut func()) (s sample, err error) {
	if _, err := p.step("ready"); err != nil {
		return s, err
	}
	before, err := p.settledCPU()
	if err := errors.Join(err, p.forgetPeak()); err != nil {
		return s, err
	}
	began := time.Now()
	open()
	if _, err := p.step("done"); err != nil {
		return s, err
	}
	s.wall = time.Since(began)
	after, err := p.settledCPU()
	if err != nil {
		return s, err
	}
	s.cpu = after - before
	if s.peakRSS, err = p.peakRSS(); err != nil {
		return s, err
	}
	shut()
	text, err := p.step("checked")
	if err != nil {
		return s, err
	}
	value, err := strconv.ParseFloat(text, 64)
	s.values = []float64{value}
	if err == nil {
		_, err = p.settledCPU()
	}
	return s, err
}

// close ends the peer, and returns what it printed if it failed.
func (p *peer) close() error {
	_ = p.orders.Close() // it may have gone already
	if err := p.cmd.Wait(); err != nil {
		return fmt.Errorf("%w\n%s", err, &p.stderr)
	}
	return nil
}

// timed runs cmd from exec to exit. If pid is not nil, it is sent the process's.
func timed(cmd *exec.Cmd, pid chan<- int) (sample, error) {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return sample{}, err
	}
	if pid != nil {
		pid <- cmd.Process.Pid
	}
	if err := cmd.Wait(); err != nil {
		return sample{}, fmt.Errorf("%w\n%s", err, &output)
	}
	return sample{wall: time.Since(began)}, nil
}
