//go:build hadoop

package cluster

import (
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type siteFile struct {
	XMLName    xml.Name   `xml:"configuration"`
	Properties []property `xml:"property"`
}

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

func siteOf(key string) string {
	switch {
	case strings.HasPrefix(key, "yarn.scheduler.capacity."):
		return "capacity-scheduler.xml"
	case strings.HasPrefix(key, "yarn."):
		return "yarn-site.xml"
	case strings.HasPrefix(key, "dfs."):
		return "hdfs-site.xml"
	case strings.HasPrefix(key, "ssl.server."):
		return "ssl-server.xml"
	case strings.HasPrefix(key, "ssl.client."):
		return "ssl-client.xml"
	}
	return "core-site.xml"
}

func merge(layers ...Settings) Settings {
	all := Settings{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// writeConf makes dir a configuration directory that holds the cluster's
// settings, with own under the test's and changes over them, and its files.
func (c *Cluster) writeConf(dir string, own Settings, changes ...Settings) error {
	settings := merge(c.settings, own, c.config.Settings, merge(changes...))
	sites := map[string][]property{}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if value := settings[key]; value != "" {
			sites[siteOf(key)] = append(sites[siteOf(key)], property{key, value})
		}
	}
	files := maps.Clone(c.files)
	for name, properties := range sites {
		text, err := xml.MarshalIndent(siteFile{Properties: properties}, "", "  ")
		if err != nil {
			return err
		}
		files[name] = xml.Header + string(text) + "\n"
	}
	maps.Copy(files, c.config.Files)
	return writeFiles(dir, files)
}

func writeFiles(dir string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		mode := os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			return err
		}
	}
	return nil
}
