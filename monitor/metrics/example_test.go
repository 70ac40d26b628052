package metrics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/monitor/metrics"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func ExampleNewCollector() {
	cluster, err := yarntest.Start(yarntest.Config{})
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

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(rm, metrics.Config{}))

	_, _ = rm.Ask(amrm.Request{Resource: records.Resource{MemoryMB: 1024, VCores: 1}})
	<-rm.Events()
	families, _ := registry.Gather()
	for _, family := range families {
		if family.GetName() == "spindle_containers_allocated_total" {
			fmt.Println(family.GetName(), family.GetMetric()[0].GetCounter().GetValue())
		}
	}
	// Output: spindle_containers_allocated_total 1
}
