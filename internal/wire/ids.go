package wire

import "github.com/spindle-yarn/spindle/records"

// AppendApplicationID appends the body of an ApplicationIdProto.
func AppendApplicationID(b []byte, id records.ApplicationID) []byte {
	return AppendInt(AppendInt(b, 1, id.Number), 2, id.ClusterTimestamp)
}

// ApplicationID reads an ApplicationIdProto.
func (r Reader) ApplicationID() (id records.ApplicationID) {
	for r.Next() {
		switch r.Field() {
		case 1:
			id.Number = r.Int32()
		case 2:
			id.ClusterTimestamp = r.Int64()
		}
	}
	return id
}

// AppendAttemptID appends the body of an ApplicationAttemptIdProto.
func AppendAttemptID(b []byte, id records.AttemptID) []byte {
	return AppendInt(AppendMessage(b, 1, AppendApplicationID, id.Application), 2, id.Number)
}

// AttemptID reads an ApplicationAttemptIdProto.
func (r Reader) AttemptID() (id records.AttemptID) {
	for r.Next() {
		switch r.Field() {
		case 1:
			id.Application = r.Message().ApplicationID()
		case 2:
			id.Number = r.Int32()
		}
	}
	return id
}

// AppendContainerID appends the body of a ContainerIdProto. Like Java, it
// leaves out the application, which the attempt names.
func AppendContainerID(b []byte, id records.ContainerID) []byte {
	return AppendInt(AppendMessage(b, 2, AppendAttemptID, id.Attempt), 3, id.Number)
}

// ContainerID reads a ContainerIdProto.
func (r Reader) ContainerID() records.ContainerID { return r.containerID(&memo[records.AttemptID]{}) }

func (r Reader) containerID(attempt *memo[records.AttemptID]) (id records.ContainerID) {
	for r.Next() {
		switch r.Field() {
		case 2:
			id.Attempt = attempt.read(r.Message(), Reader.AttemptID)
		case 3:
			id.Number = r.Int64()
		}
	}
	return id
}

// AppendNodeID appends the body of a NodeIdProto.
func AppendNodeID(b []byte, id records.NodeID) []byte {
	return AppendInt(AppendBytes(b, 1, id.Host), 2, id.Port)
}

// NodeID reads a NodeIdProto.
func (r Reader) NodeID() records.NodeID { return r.nodeID(&slab{}) }

func (r Reader) nodeID(s *slab) (id records.NodeID) {
	for r.Next() {
		switch r.Field() {
		case 1:
			id.Host = s.string(r.Bytes())
		case 2:
			id.Port = r.Int32()
		}
	}
	return id
}
