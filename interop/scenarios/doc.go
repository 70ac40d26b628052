// Package scenarios holds yarntest to the behaviour of Apache Hadoop. Its tests
// are one table of scenarios, which run with the same assertions on both:
//
//	go test ./interop/scenarios
//	make test-hadoop RUN=TestScenariosOnHadoop
//
// A scenario speaks the bare protocols, so that no client hides a difference,
// and cannot tell which cluster it has.
package scenarios
