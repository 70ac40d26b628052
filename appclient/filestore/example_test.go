package filestore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/spindle-yarn/spindle/appclient/filestore"
)

func ExampleOpen() {
	scratch, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)

	// With a cluster's Conf, or a URL such as hdfs:///user/ada, the same calls reach HDFS.
	store, dir, err := filestore.Open(filestore.Config{}, scratch)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer store.Close()

	ctx := context.Background()
	if _, err := store.Create(ctx, dir+"/state", strings.NewReader("step 7"), 0o600); err != nil {
		fmt.Println(err)
		return
	}
	for info, err := range store.List(ctx, dir) {
		fmt.Println(info.Name, info.Size, err)
	}
	// Output: state 6 <nil>
}
