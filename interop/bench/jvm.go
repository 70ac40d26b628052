//go:build hadoop

package main

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/interop/cluster"
)

// The JVM's options, each set chosen for what its rows measure.
var (
	// steadyJVM is for CPU once warm: the collector that uses least of it, a heap
	// that never has to grow or be faulted in, and the smallest objects.
	steadyJVM = []string{
		"-XX:+UseSerialGC", "-Xms1g", "-Xmx1g", "-Xmn600m", "-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages", "-XX:+UseCompactObjectHeaders",
	}
	// heapJVM has a full collection leave no garbage in place.
	heapJVM = []string{"-XX:+UseSerialGC", "-Xms1g", "-Xmx1g", "-XX:+UseCompactObjectHeaders", "-XX:MarkSweepDeadRatio=0"}
	// launchJVM is for rows that count memory as well as CPU.
	launchJVM = []string{"-XX:+UseSerialGC", "-Xmx96m", "-XX:+UseCompactObjectHeaders", "-Xss256k"}
	// briefJVM is for a process that ends before the optimizing compiler would pay.
	briefJVM = []string{"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}
	// leanJVM is for such a process's memory.
	leanJVM = append([]string{"-Xms8m", "-Xmn2m", "-Xss256k", "-XX:+UseCompactObjectHeaders"}, briefJVM...)
)

// jvm describes a Java process.
type jvm struct {
	// main is a class in interop/java/bench, or one of Hadoop's.
	main string
	// artifacts are Maven's group:artifact:version:classifier of jars to add to Hadoop's.
	artifacts []string
	// conf is a configuration directory, or empty.
	conf    string
	options []string
	// cached gives it an ahead-of-time cache of its classes, loaded and linked, if there is a round to warm up in.
	cached bool
}

func (b *bench) javaCommand(ctx context.Context, j jvm, args ...string) (*exec.Cmd, error) {
	h, err := cluster.Install()
	if err != nil {
		return nil, err
	}
	classpath, err := fetch(h, j.artifacts...)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(j.main, "bench.") {
		classes, err := h.Compile(j.main, classpath...)
		if err != nil {
			return nil, err
		}
		classpath = append(classpath, classes)
	}
	if j.conf != "" {
		classpath = append(classpath, j.conf)
	}
	if j.cached && !b.once {
		j.options = slices.Concat(j.options, b.cacheOptions(j.main))
		for i, entry := range classpath {
			if classpath[i], err = b.asJar(entry); err != nil {
				return nil, err
			}
		}
	}
	hosts := "-Djdk.net.hosts.file=" + filepath.Join(b.dir, "hosts")
	return h.Command(ctx, classpath, slices.Concat([]string{hosts}, j.options, b.javaOptions, []string{j.main}, args)...)
}

// fetch returns the jars of artifacts, without their dependencies.
func fetch(h *cluster.Hadoop, artifacts ...string) ([]string, error) {
	if len(artifacts) == 0 {
		return nil, nil
	}
	pom := []byte(`<project><modelVersion>4.0.0</modelVersion><groupId>spindle</groupId><artifactId>bench</artifactId><version>0</version><dependencies>`)
	for _, artifact := range artifacts {
		part := strings.Split(artifact, ":")
		pom = fmt.Appendf(pom, `<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version><classifier>%s</classifier>
			<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>`, part[0], part[1], part[2], part[3])
	}
	classpath, err := h.Resolve(string(pom) + `</dependencies></project>`)
	return filepath.SplitList(classpath), err
}

// asJar packs an entry of a classpath, since the JVM makes no cache for one that has directories.
func (b *bench) asJar(entry string) (string, error) {
	if filepath.Ext(entry) == ".jar" {
		return entry, nil
	}
	return b.made(strings.ReplaceAll(entry, "/", "_")+".jar", func(file string) error {
		var data bytes.Buffer
		w := zip.NewWriter(&data)
		if err := errors.Join(w.AddFS(os.DirFS(entry)), w.Close()); err != nil {
			return err
		}
		return os.WriteFile(file, data.Bytes(), 0o644)
	})
}

// cacheOptions have the first run of a program record its cache, and later ones fail if they cannot use it.
func (b *bench) cacheOptions(main string) []string {
	file := filepath.Join(b.dir, main+".aot")
	if b.files[file] {
		return []string{"-XX:AOTMode=on", "-XX:AOTCache=" + file}
	}
	b.files[file] = true
	return []string{"-XX:AOTCacheOutput=" + file}
}
