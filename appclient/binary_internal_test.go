package appclient

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBinaryForAnotherPlatformIsRefusedWithItsCure(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	_, err = checkBinary(self, runtime.GOOS+"/"+runtime.GOARCH)
	require.NoError(t, err)
	_, err = checkBinary(self, "linux/s390x")
	require.ErrorIs(t, err, ErrWrongPlatform)
	require.ErrorContains(t, err, "CGO_ENABLED=0 GOOS=linux GOARCH=s390x go build")

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.test/am\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-o", "am")
	build.Dir, build.Env = dir, append(os.Environ(), "GOOS=darwin", "GOARCH=arm64", "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	_, err = checkBinary(filepath.Join(dir, "am"), "")
	require.ErrorContains(t, err, "was built for darwin/arm64")
	require.ErrorContains(t, err, "CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build -o am example.test/am")
}

func TestScriptsPassAndOtherFilesDoNot(t *testing.T) {
	for content, runs := range map[string]bool{"#!/bin/sh\n": true, "": false, "\x7fELF cut short": false} {
		name := filepath.Join(t.TempDir(), "am")
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
		_, err := checkBinary(name, "")
		require.Equal(t, runs, err == nil, "%q: %v", content, err)
	}
}

func TestAdviceForABinaryThatANodeCouldNotLoad(t *testing.T) {
	dynamic := executable{os: "linux", arch: "arm64", dynamic: true, pkg: "example.test/am"}
	require.Contains(t, dynamic.advice("libc.so.6: version `GLIBC_2.34' not found"), "CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go build")
	require.Contains(t, dynamic.advice("cannot execute binary file: Exec format error"), "GOARCH=amd64")
	require.Empty(t, dynamic.advice("panic: boom"))
}
