// Upload copies its standard input to the cluster's file system, and prints its own peak memory.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"regexp"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/conf"
)

func main() {
	if err := upload(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func upload(location string) error {
	c, err := conf.FromEnv()
	if err != nil {
		return err
	}
	store, path, err := filestore.Open(filestore.Config{Conf: c}, location)
	if err != nil {
		return err
	}
	defer store.Close()
	if _, err := store.Create(context.Background(), path, os.Stdin, 0o600); err != nil {
		return err
	}
	status, err := os.ReadFile("/proc/self/status")
	fmt.Printf("%s\n", regexp.MustCompile(`VmHWM:.*`).Find(status))
	return err
}
