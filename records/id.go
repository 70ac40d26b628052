package records

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// ApplicationID names an application: application_1700000000000_0001.
type ApplicationID struct {
	// ClusterTimestamp is when the RM that issued the ID started, in Unix milliseconds.
	ClusterTimestamp int64
	Number           int32
}

// AttemptID names one run of an application's AM: appattempt_1700000000000_0001_000001.
type AttemptID struct {
	Application ApplicationID
	// Number counts from 1.
	Number int32
}

// ContainerID names a container: container_1700000000000_0001_01_000002, or
// container_e03_1700000000000_0001_01_000002 once the RM has restarted.
type ContainerID struct {
	Attempt AttemptID
	// Number holds the sequence in its low 40 bits and the epoch above them.
	Number int64
}

// NodeID names a NodeManager by its RPC address.
type NodeID struct {
	Host string
	Port int32
}

const (
	sequenceBits = 40
	epochBits    = 63 - sequenceBits
)

// Epoch is how often the RM had restarted when it granted the container.
func (id ContainerID) Epoch() int64 { return id.Number >> sequenceBits }

// Sequence counts the attempt's containers within one epoch.
func (id ContainerID) Sequence() int64 { return id.Number & (1<<sequenceBits - 1) }

func (id ApplicationID) String() string {
	return fmt.Sprintf("application_%d_%04d", id.ClusterTimestamp, id.Number)
}

func (id AttemptID) String() string {
	return fmt.Sprintf("appattempt_%d_%04d_%06d", id.Application.ClusterTimestamp, id.Application.Number, id.Number)
}

func (id ContainerID) String() string {
	var epoch string
	if id.Epoch() > 0 {
		epoch = fmt.Sprintf("e%02d_", id.Epoch())
	}
	app := id.Attempt.Application
	return fmt.Sprintf("container_%s%d_%04d_%02d_%06d", epoch, app.ClusterTimestamp, app.Number, id.Attempt.Number, id.Sequence())
}

// String is host:port, which can be dialled.
func (id NodeID) String() string { return net.JoinHostPort(id.Host, strconv.Itoa(int(id.Port))) }

// Compare orders IDs from oldest to newest, for [slices.SortFunc].
func (id ApplicationID) Compare(other ApplicationID) int {
	return cmp.Or(cmp.Compare(id.ClusterTimestamp, other.ClusterTimestamp), cmp.Compare(id.Number, other.Number))
}

// Compare orders IDs from oldest to newest, for [slices.SortFunc].
func (id AttemptID) Compare(other AttemptID) int {
	return cmp.Or(id.Application.Compare(other.Application), cmp.Compare(id.Number, other.Number))
}

// Compare orders IDs from oldest to newest, for [slices.SortFunc].
func (id ContainerID) Compare(other ContainerID) int {
	return cmp.Or(id.Attempt.Compare(other.Attempt), cmp.Compare(id.Number, other.Number))
}

// ParseApplicationID is the inverse of [ApplicationID.String].
func ParseApplicationID(s string) (ApplicationID, error) {
	n, ok := idNumbers(s, "application_", 63, 31)
	if !ok {
		return ApplicationID{}, idError(s, "application_<timestamp>_<number>")
	}
	return ApplicationID{n[0], int32(n[1])}, nil
}

// ParseAttemptID is the inverse of [AttemptID.String].
func ParseAttemptID(s string) (AttemptID, error) {
	n, ok := idNumbers(s, "appattempt_", 63, 31, 31)
	if !ok {
		return AttemptID{}, idError(s, "appattempt_<timestamp>_<application>_<attempt>")
	}
	return attemptOf(n), nil
}

// ParseContainerID is the inverse of [ContainerID.String].
func ParseContainerID(s string) (ContainerID, error) {
	if n, ok := idNumbers(s, "container_e", epochBits, 63, 31, 31, sequenceBits); ok {
		return ContainerID{attemptOf(n[1:]), n[0]<<sequenceBits | n[4]}, nil
	}
	if n, ok := idNumbers(s, "container_", 63, 31, 31, sequenceBits); ok {
		return ContainerID{attemptOf(n), n[3]}, nil
	}
	return ContainerID{}, idError(s, "container_[e<epoch>_]<timestamp>_<application>_<attempt>_<sequence>")
}

// ParseNodeID is the inverse of [NodeID.String].
func ParseNodeID(s string) (NodeID, error) {
	host, portText, splitErr := net.SplitHostPort(s)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil || host == "" {
		return NodeID{}, idError(s, "<host>:<port>")
	}
	return NodeID{host, int32(port)}, nil
}

func attemptOf(n []int64) AttemptID { return AttemptID{ApplicationID{n[0], int32(n[1])}, int32(n[2])} }

// idNumbers reads, after prefix, one unsigned number for each width in bits.
func idNumbers(s, prefix string, bits ...int) ([]int64, bool) {
	rest, ok := strings.CutPrefix(s, prefix)
	parts := strings.SplitN(rest, "_", len(bits))
	if !ok || len(parts) != len(bits) {
		return nil, false
	}
	numbers := make([]int64, len(bits))
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, bits[i])
		if err != nil {
			return nil, false
		}
		numbers[i] = int64(n)
	}
	return numbers, true
}

func idError(s, form string) error {
	return fmt.Errorf("records: %.100q is not an ID of the form %s", s, form)
}

// MarshalText lets the ID stand in JSON, as a value or a key.
func (id ApplicationID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// MarshalText lets the ID stand in JSON, as a value or a key.
func (id AttemptID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// MarshalText lets the ID stand in JSON, as a value or a key.
func (id ContainerID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// MarshalText lets the ID stand in JSON, as a value or a key. The zero ID is empty.
func (id NodeID) MarshalText() ([]byte, error) {
	if id == (NodeID{}) {
		return nil, nil
	}
	return []byte(id.String()), nil
}

// UnmarshalText parses as [ParseApplicationID] does.
func (id *ApplicationID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseApplicationID(string(text))
	return err
}

// UnmarshalText parses as [ParseAttemptID] does.
func (id *AttemptID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseAttemptID(string(text))
	return err
}

// UnmarshalText parses as [ParseContainerID] does.
func (id *ContainerID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseContainerID(string(text))
	return err
}

// UnmarshalText is the inverse of MarshalText.
func (id *NodeID) UnmarshalText(text []byte) (err error) {
	*id = NodeID{}
	if len(text) > 0 {
		*id, err = ParseNodeID(string(text))
	}
	return err
}
