package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// A segment is one file, written once:
//
//	spindle-journal 1 <CRC-32 of the rest, in hex>
//	{"entries":[…]}      or, in a checkpoint,      {"state":{…}}
const (
	version      = 1
	headerFormat = "spindle-journal %d %08x"
)

// errTorn marks a segment whose write may not have been completed.
var errTorn = errors.New("the file is cut short or damaged")

type segment struct {
	State   State   `json:"state,omitempty"`
	Entries []Entry `json:"entries,omitempty"`
}

func (s segment) encode() ([]byte, error) {
	body, err := json.Marshal(s)
	return seal(body), err
}

func seal(body []byte) []byte {
	return append(fmt.Appendf(nil, headerFormat+"\n", version, crc32.ChecksumIEEE(body)), body...)
}

func decode(data []byte) (s segment, err error) {
	header, body, whole := bytes.Cut(data, []byte("\n"))
	var have int
	var sum uint32
	parsed, _ := fmt.Sscanf(string(header), headerFormat, &have, &sum)
	if whole && parsed > 0 && have != version {
		return s, fmt.Errorf("the file has format version %d, and this release reads version %d", have, version)
	}
	if !whole || parsed < 2 || sum != crc32.ChecksumIEEE(body) {
		return s, errTorn
	}
	err = json.Unmarshal(body, &s)
	for _, e := range s.Entries {
		err = cmp.Or(err, checkRange(e.Index, e.Count))
	}
	for _, r := range s.State {
		err = cmp.Or(err, checkRange(max(len(r.Done)*8-1, 0), r.Count))
		for index := range r.Tasks {
			err = cmp.Or(err, checkRange(index, nil))
		}
	}
	return s, err
}

// name places a segment. Each Open starts a generation, so an AM that has been
// replaced but still writes cannot disturb its successor.
type name struct {
	generation, sequence int
	kind                 string
}

const (
	checkpointKind = "checkpoint"
	entriesKind    = "entries"
	nameFormat     = "%06d-%012d.%s"
)

func (n name) String() string { return fmt.Sprintf(nameFormat, n.generation, n.sequence, n.kind) }

func (n name) compare(other name) int {
	return cmp.Or(cmp.Compare(n.generation, other.generation), cmp.Compare(n.sequence, other.sequence))
}

func parseName(file string) (n name, ok bool) {
	_, err := fmt.Sscanf(file, nameFormat, &n.generation, &n.sequence, &n.kind)
	return n, err == nil && (n.kind == checkpointKind || n.kind == entriesKind) && n.String() == file
}
