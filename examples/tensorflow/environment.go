package main

import (
	"cmp"
	_ "embed"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// pyFiles is the directory, first on PYTHONPATH, with yarntf and links to the user's files.
const pyFiles = "__pyfiles__"

//go:embed python/yarntf.py
var yarntfModule []byte

// linkPyFiles lets the user's files import each other. Python follows the
// script's link into the node's cache, where it has no neighbours.
func linkPyFiles(j *job, workDir string) error {
	dir := filepath.Join(workDir, pyFiles)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "yarntf.py"), yarntfModule, 0o600); err != nil {
		return err
	}
	for _, name := range append([]string{j.Main}, j.Files...) {
		if name = topName(name); name == "yarntf" {
			continue // Hops's own package would come before our module
		}
		if err := os.Symlink(filepath.Join("..", name), filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

type environment map[string]string

// scriptEnvironment is the node's and the AM's variables, then defaults, then the
// user's, and then additions to the search paths among them.
func scriptEnvironment(j *job, workDir string, inherited []string) environment {
	env := environment{
		"PYTHONUNBUFFERED": "true",
		"CUDA_HOME":        "/usr/local/cuda",
	}
	if j.Strategy == parameterServer {
		env["GRPC_FAIL_FAST"] = "use_caller" // or the chief does not notice a lost worker
	}
	for _, pair := range inherited {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	delete(env, portVariable)
	appID := env["YARNTF_APPLICATION_ID"]
	for name, value := range j.Env {
		env[name] = strings.ReplaceAll(value, "$APPID", appID)
	}
	env["TF_GRPC_REUSE_PORT"] = "true" // so that TensorFlow can bind the port that is held for it

	modules := []string{filepath.Join(workDir, pyFiles)}
	for _, name := range j.Files {
		if filepath.Ext(name) != ".py" {
			modules = append(modules, filepath.Join(workDir, name))
		}
	}
	env.setPath("PYTHONPATH", append(modules, env["PYTHONPATH"])...)

	var pythonBin, libjvm string
	if strings.Contains(j.Python, "/") {
		if pythonBin = filepath.Dir(j.Python); !filepath.IsAbs(pythonBin) {
			pythonBin = filepath.Join(workDir, pythonBin)
		}
	}
	if java := env["JAVA_HOME"]; java != "" {
		libjvm = java + "/lib/server:" + java + "/jre/lib/amd64/server"
	}
	env.setPath("PATH", pythonBin, env["PATH"], env["CUDA_HOME"]+"/bin")
	env.setPath("LD_LIBRARY_PATH", env["LD_LIBRARY_PATH"], env["CUDA_HOME"]+"/lib64", libjvm)
	env.setPath("CLASSPATH", append([]string{env["CLASSPATH"], env["HADOOP_CONF_DIR"]}, env.hadoopJars()...)...)
	return env
}

// hadoopJars lists those that libhdfs needs, since it expands no wildcards.
func (env environment) hadoopJars() (jars []string) {
	for _, part := range []string{"common", "hdfs"} {
		home := cmp.Or(env["HADOOP_"+strings.ToUpper(part)+"_HOME"], env["HADOOP_HOME"])
		if home == "" {
			continue
		}
		for _, pattern := range []string{"*.jar", "lib/*.jar"} {
			found, _ := filepath.Glob(filepath.Join(home, "share/hadoop", part, pattern)) // a node need not have them
			jars = append(jars, found...)
		}
	}
	return jars
}

// setPath leaves out empty entries, which would mean the working directory.
func (env environment) setPath(name string, entries ...string) {
	env[name] = strings.Join(slices.DeleteFunc(entries, func(entry string) bool { return entry == "" }), ":")
}

func (env environment) list() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}
