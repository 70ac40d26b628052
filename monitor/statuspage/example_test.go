package statuspage_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/monitor/statuspage"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func ExampleStart() {
	cluster, err := yarntest.Start(yarntest.Config{Loopback: true})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	rm, err := amrm.Register(context.Background(), cluster.NewApplication(yarntest.AppConfig{}).AMConfig())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer rm.Close()

	page, err := statuspage.Start(rm, statuspage.Config{Title: "Crawler"})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer page.Close()

	_, _ = rm.Ask(amrm.Request{Resource: records.Resource{MemoryMB: 1024, VCores: 1}})
	<-rm.Events()
	response, err := http.Get(page.URL() + "status.json")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer response.Body.Close()
	var status struct {
		Title      string
		Containers struct{ Held int }
	}
	err = json.NewDecoder(response.Body).Decode(&status)
	fmt.Println(status.Title, "holds", status.Containers.Held, err)
	// Output: Crawler holds 1 <nil>
}
