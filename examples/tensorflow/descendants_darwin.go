package main

import "syscall"

// Tasks run on macOS only under --local, where the fake node kills their process group.

func adoptOrphans() error                  { return nil }
func diesWithParent() *syscall.SysProcAttr { return nil }
func killDescendants(bool)                 {}
