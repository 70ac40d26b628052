package appclient

import (
	"cmp"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// Self stands for the running program in [Submission.Binary].
const Self = "<self>"

// ErrWrongPlatform means that the AM's executable cannot run on the cluster's
// nodes. The error's text has the command that builds one that can.
var ErrWrongPlatform = errors.New("cannot run on the cluster's nodes")

// An executable is what can be told about a program from its file.
type executable struct {
	os, arch string // empty where unknown
	dynamic  bool
	pkg      string // the Go package that it was built from
}

var elfArchitectures = map[elf.Machine]string{
	elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_386: "386", elf.EM_ARM: "arm",
	elf.EM_PPC64: "ppc64le", elf.EM_S390: "s390x", elf.EM_RISCV: "riscv64",
}

func inspect(file io.ReaderAt) executable {
	var e executable
	if program, err := elf.NewFile(file); err == nil {
		e.arch = elfArchitectures[program.Machine]
		e.dynamic = slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
		if program.OSABI == elf.ELFOSABI_NONE || program.OSABI == elf.ELFOSABI_LINUX {
			e.os = "linux"
		}
	}
	if info, err := buildinfo.Read(file); err == nil {
		e.pkg = info.Path
		for _, s := range info.Settings {
			switch s.Key {
			case "GOOS":
				e.os = s.Value
			case "GOARCH":
				e.arch = s.Value
			}
		}
	}
	return e
}

// checkBinary refuses a program that cannot run on the platform. A dynamically
// linked one passes, since "go run" makes those and they run wherever the C
// library is recent enough; the executable's advice covers the other case.
func checkBinary(path, platform string) (executable, error) {
	file, err := os.Open(path)
	if err != nil {
		return executable{}, fmt.Errorf("the AM's binary: %w", err)
	}
	defer file.Close()

	var head [2]byte
	if _, err := file.ReadAt(head[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return executable{}, fmt.Errorf("the AM's binary: %w", err)
	}
	if string(head[:]) == "#!" {
		return executable{}, nil
	}

	e := inspect(file)
	wantOS, wantArch, _ := strings.Cut(cmp.Or(platform, "linux"), "/")
	if e.os == wantOS && (wantArch == "" || e.arch == wantArch) {
		return e, nil
	}
	what := "is not a program for " + wantOS
	if e.os != "" {
		what = "was built for " + e.os + "/" + cmp.Or(e.arch, "unknown")
	}
	return e, fmt.Errorf("the AM's binary %s %s and %w; submit the result of: %s", path, what, ErrWrongPlatform, e.buildCommand(platform))
}

func (e executable) buildCommand(platform string) string {
	goos, arch, _ := strings.Cut(platform, "/")
	pkg := e.pkg
	if pkg == "" || pkg == "command-line-arguments" {
		pkg = "."
	}
	return fmt.Sprintf("CGO_ENABLED=0 GOOS=%s GOARCH=%s go build -o am %s", cmp.Or(goos, "linux"), cmp.Or(arch, "amd64"), pkg)
}

// advice explains diagnostics which show that a node could not load the
// program. YARN does not tell its nodes' processor or C library beforehand.
func (e executable) advice(diagnostics string) string {
	has := func(text string) bool { return strings.Contains(diagnostics, text) }
	switch {
	case e.os == "":
		return ""
	case has("Exec format error"):
		other := "linux/amd64"
		if e.arch == "amd64" {
			other = "linux/arm64"
		}
		return fmt.Sprintf("The AM's binary is for %s, which the node is not. Build it for the node's processor, such as: %s", e.arch, e.buildCommand(other))
	case e.dynamic && (has("GLIBC_") || has("error while loading shared libraries") || has("required file not found") || has(binaryName+": No such file")):
		return "The AM's binary is linked dynamically against libraries that the node lacks. Build a static one: " + e.buildCommand("linux/"+e.arch)
	}
	return ""
}
