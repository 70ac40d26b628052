//go:build hadoop

// Put is "hdfs dfs -put FILE PATH", by the call with which a submitter stages a file.
package main

import (
	"context"
	"log"
	"os"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/conf"
)

func main() {
	if err := put(os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func put(local, remote string) error {
	c, err := conf.FromEnv()
	if err != nil {
		return err
	}
	store, path, err := filestore.Open(filestore.Config{Conf: c}, remote)
	if err != nil {
		return err
	}
	defer store.Close()
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = store.Create(context.Background(), path, file, 0o644)
	return err
}
