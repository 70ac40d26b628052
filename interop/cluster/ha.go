//go:build hadoop

package cluster

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
)

// A pair is the RMs or the NameNodes: one daemon, or two under manual failover.
type pair struct {
	cluster                     *Cluster
	daemons                     []*Daemon
	admin                       string // the class that makes transitions
	becameActive, becameStandby string // what a daemon logs
	active                      atomic.Int32
}

// revive starts those that are down and sees that one is active.
func (p *pair) revive(ctx context.Context) error {
	if err := startStopped(ctx, p.daemons); err != nil || len(p.daemons) == 1 {
		return err
	}
	for i, d := range p.daemons {
		if log := d.latestLog(); strings.LastIndex(log, p.becameActive) > strings.LastIndex(log, p.becameStandby) {
			p.active.Store(int32(i))
			return nil
		}
	}
	return p.activate(ctx, p.active.Load())
}

// switchOver kills or demotes the active daemon and promotes the other.
func (p *pair) switchOver(ctx context.Context, kill bool) error {
	if p == nil || len(p.daemons) == 1 {
		return errors.New("cluster: a failover needs Config.HA or Config.NameNodeHA")
	}
	former := p.active.Load()
	next := 1 - former
	if err := startStopped(ctx, p.daemons[next:next+1]); err != nil {
		return err
	}
	if kill {
		p.daemons[former].Kill()
	} else if err := p.cluster.admin(ctx, p.admin, "-transitionToStandby", p.daemons[former].Name); err != nil {
		return err
	}
	return p.activate(ctx, next)
}

func (p *pair) activate(ctx context.Context, i int32) error {
	p.active.Store(i)
	return p.cluster.admin(ctx, p.admin, "-transitionToActive", "--forceactive", p.daemons[i].Name)
}

// admin runs one of Hadoop's command-line tools as an administrator.
func (c *Cluster) admin(ctx context.Context, class string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd, err := c.peer(ctx, class, args...)
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, c.identity(adminUser))
	return run(cmd)
}
