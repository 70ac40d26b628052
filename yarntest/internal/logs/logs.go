// Package logs keeps containers' logs and serves them as a NodeManager's web services do.
package logs

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/spindle-yarn/spindle/records"
)

// Store holds the logs of Go functions in memory, and finds those of processes on disk.
type Store struct {
	// Dir gives a process's log directory. It is nil if there are no processes.
	Dir func(records.ContainerID) string

	mu     sync.Mutex
	memory map[records.ContainerID]*[2]buffer
}

var memoryNames = [2]string{"stdout", "stderr"}

type buffer struct {
	mu   sync.Mutex
	data []byte
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p...)
	return len(p), nil
}

// Writers returns the logs of a container that is a Go function.
func (s *Store) Writers(id records.ContainerID) (stdout, stderr io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.memory == nil {
		s.memory = map[records.ContainerID]*[2]buffer{}
	}
	if s.memory[id] == nil {
		s.memory[id] = &[2]buffer{}
	}
	return &s.memory[id][0], &s.memory[id][1]
}

// Forget frees the memory of a container's logs.
func (s *Store) Forget(id records.ContainerID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.memory, id)
}

func (s *Store) inMemory(id records.ContainerID) *[2]buffer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.memory[id]
}

// Read calls use with one log, as long as it is now.
func (s *Store) Read(id records.ContainerID, name string, use func(*io.SectionReader) error) error {
	buffers := s.inMemory(id)
	for i := 0; buffers != nil && i < len(buffers); i++ {
		if b := &buffers[i]; name == memoryNames[i] {
			b.mu.Lock()
			data := b.data
			b.mu.Unlock()
			return use(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
		}
	}
	if s.Dir == nil {
		return fs.ErrNotExist
	}
	f, err := os.OpenInRoot(s.Dir(id), name)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(f, 0, info.Size()))
}

func (s *Store) names(id records.ContainerID) (names []string, err error) {
	if s.inMemory(id) != nil {
		return memoryNames[:], nil
	}
	if s.Dir == nil {
		return nil, fs.ErrNotExist
	}
	entries, err := os.ReadDir(s.Dir(id))
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Handler serves the list of a container's logs, and each of them.
func (s *Store) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request, records.ContainerID) error{
		"GET /ws/v1/node/containers/{id}/logs":        s.serveList,
		"GET /ws/v1/node/containers/{id}/logs/{file}": s.serveFile,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			id, err := records.ParseContainerID(r.PathValue("id"))
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			} else if err := serve(w, r, id); err != nil {
				http.Error(w, "Cannot find this log on the local disk.", http.StatusNotFound)
			}
		})
	}
	return mux
}

func (s *Store) serveList(w http.ResponseWriter, _ *http.Request, id records.ContainerID) error {
	type file struct {
		Name string `xml:"fileName"`
		Size int64  `xml:"fileSize"`
	}
	list := struct {
		XMLName xml.Name `xml:"containerLogsInfoes"`
		Files   []file   `xml:"containerLogsInfo>containerLogInfo"`
		Kind    string   `xml:"containerLogsInfo>logAggregationType"`
		ID      string   `xml:"containerLogsInfo>containerId"`
	}{Kind: "LOCAL", ID: id.String()}
	names, err := s.names(id)
	if err != nil {
		return err
	}
	for _, name := range names {
		_ = s.Read(id, name, func(log *io.SectionReader) error { // one that has just gone is left out
			list.Files = append(list.Files, file{name, log.Size()})
			return nil
		})
	}
	w.Header().Set("Content-Type", "application/xml")
	return xml.NewEncoder(w).Encode(list)
}

// serveFile sends the first size bytes, or the last if size is negative, between Hadoop's header and trailer.
func (s *Store) serveFile(w http.ResponseWriter, r *http.Request, id records.ContainerID) error {
	name := r.PathValue("file")
	return s.Read(id, name, func(log *io.SectionReader) error {
		from, length := int64(0), log.Size()
		if size, err := strconv.ParseInt(r.FormValue("size"), 10, 64); err == nil && size < 0 {
			from = max(length+size, 0)
		} else if err == nil {
			length = min(length, size)
		}
		end := "End of LogType:" + name
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.Copy(w, io.MultiReader( // a reader that has left needs no word
			strings.NewReader(fmt.Sprintf("Container: %v on %s\nLogAggregationType: LOCAL\nLogType:%s\nLogLength:%d\nLogContents:\n", id, r.Host, name, log.Size())),
			io.NewSectionReader(log, from, length-from),
			strings.NewReader(end+".\n"+strings.Repeat("*", len(end)+50)+"\n\n")))
		return nil
	})
}
