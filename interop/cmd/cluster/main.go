//go:build hadoop

// Command cluster keeps a real Hadoop cluster running in the background, for
// make cluster-up and make cluster-down.
//
//	cluster [flags] up DIR
//	cluster down DIR
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spindle-yarn/spindle/interop/cluster"
)

func main() {
	var cfg cluster.Config
	flag.BoolVar(&cfg.HA, "ha", false, "two ResourceManagers")
	flag.BoolVar(&cfg.Fair, "fair", false, "the FairScheduler")
	flag.BoolVar(&cfg.HDFS, "hdfs", false, "HDFS as the default file system")
	flag.BoolVar(&cfg.LogAggregation, "log-aggregation", false, "aggregate containers' logs")
	flag.BoolVar(&cfg.Timeline, "timeline", false, "a timeline server")
	flag.BoolVar(&cfg.HTTPS, "https", false, "web servers speak https alone")
	flag.BoolVar(&cfg.Kerberos, "kerberos", false, "secure mode, with a KDC")
	flag.StringVar(&cfg.Protection, "protection", "", "the value of hadoop.rpc.protection")
	flag.Parse()

	err := errors.New("usage: cluster [flags] up|down DIR")
	switch dir := flag.Arg(1); {
	case flag.NArg() != 2:
	case flag.Arg(0) == "up":
		err = up()
	case flag.Arg(0) == "down":
		err = down(dir)
	case flag.Arg(0) == "serve":
		err = serve(dir, cfg)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

const ready = "Hadoop is up."

// up runs serve in the background and passes on what it says, which it does
// once, on starting or failing.
func up() error {
	args := slices.Concat(os.Args[1:len(os.Args)-flag.NArg()], []string{"serve", flag.Arg(1)})
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	said, err := io.ReadAll(pipe)
	if !strings.HasPrefix(string(said), ready) {
		return errors.Join(errors.New(strings.TrimSpace(string(said))), err, cmd.Wait())
	}
	_, err = os.Stdout.Write(said)
	return err
}

// serve runs the cluster until SIGTERM.
func serve(dir string, cfg cluster.Config) error {
	lock, err := openLock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		return fmt.Errorf("a cluster is already up in %s; make cluster-down ends it: %w", dir, err)
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	c, err := cluster.Start(ctx, dir, cfg)
	if err != nil {
		return err
	}
	defer c.Close()
	fmt.Printf("%s Version %s, ResourceManager at %s, logs in %s/logs.\n", ready, cluster.Version(), c.RM().WebURL, dir)
	fmt.Println("  export", strings.Join(c.Env(), " "))
	if c.KDC != nil {
		kinit := c.KDC.Command("kinit", "-kt", c.KDC.Keytab("alice"), "alice")
		fmt.Println(" ", strings.Join(kinit.Env, " "), kinit)
	}
	if err := errors.Join(os.Stdout.Close(), os.Stderr.Close()); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// down ends the process that holds the lock, if any, and waits for it.
func down(dir string) error {
	lock, err := openLock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	holder := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(lock.Fd(), syscall.F_GETLK, &holder); err != nil || holder.Type == syscall.F_UNLCK {
		return err
	}
	if holder.Pid <= 0 {
		return fmt.Errorf("the cluster in %s was started in another process namespace", dir)
	}
	if err := syscall.Kill(int(holder.Pid), syscall.SIGTERM); err != nil {
		return err
	}
	return syscall.FcntlFlock(lock.Fd(), syscall.F_SETLKW, &syscall.Flock_t{Type: syscall.F_WRLCK})
}

// openLock opens the file that serve keeps locked. Unlike a file that holds a
// process ID, a lock cannot outlive its process.
func openLock(dir string) (*os.File, error) {
	return os.OpenFile(strings.TrimRight(dir, "/")+".lock", os.O_RDWR|os.O_CREATE, 0o644)
}
