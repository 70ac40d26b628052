package server

import (
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/model"
	"github.com/spindle-yarn/spindle/yarntest/internal/tokens"
)

type clientMethod func(user string, body []byte) ([]byte, error)

// plain serves a method whose request is one record.
func plain[T any](codec func(wire.Reader) T, serve func(user string, req T) ([]byte, error)) clientMethod {
	return func(user string, body []byte) ([]byte, error) {
		req, err := wire.Decode(body, codec)
		if err != nil {
			return nil, err
		}
		return serve(user, req)
	}
}

// wrapped serves a method whose request holds one record as its first field.
func wrapped[T any](codec func(wire.Reader) T, serve func(user string, req T) ([]byte, error)) clientMethod {
	return func(user string, body []byte) ([]byte, error) {
		req, err := wire.Unwrap(body, codec)
		if err != nil {
			return nil, err
		}
		return serve(user, req)
	}
}

func (s *Server) clientConfig() rpc.ServerConfig {
	cfg := rpc.ServerConfig{
		Protocol: rpc.ProtocolClient, Methods: map[string]rpc.Handler{},
		Password: func(identifier []byte) ([]byte, error) { return s.signer.Password(identifier), nil },
	}
	for _, methods := range []map[string]clientMethod{commands(s.model), queries(s.model)} {
		for name, serve := range methods {
			cfg.Methods[name] = s.handler(records.NodeID{}, func(call *rpc.Incoming) ([]byte, error) {
				user, err := tokens.Owner(call.Token)
				if err != nil {
					return nil, err
				}
				if s.model.Down() {
					return nil, model.ErrDown
				}
				return serve(user, call.Body)
			})
		}
	}
	return cfg
}

func commands(m *model.Cluster) map[string]clientMethod {
	return map[string]clientMethod{
		"getNewApplication": func(string, []byte) ([]byte, error) {
			return wire.AppendNewApplication(nil, m.NewApplication()), nil
		},
		"submitApplication": wrapped(wire.Reader.Submission, func(user string, req wire.Submission) ([]byte, error) {
			context, err := wire.Decode(req.Launch, wire.Reader.LaunchContext)
			if err == nil {
				_, err = m.Submit(model.Submission{Submission: req, User: user, Context: context})
			}
			return nil, err
		}),
		"forceKillApplication": plain(wire.Reader.KillRequest, func(user string, req wire.KillRequest) ([]byte, error) {
			completed, err := m.Kill(user, req)
			return wire.AppendKillResponse(nil, completed), err
		}),
		"failApplicationAttempt": wrapped(wire.Reader.AttemptID, func(user string, id records.AttemptID) ([]byte, error) {
			return nil, m.FailAttempt(user, id)
		}),
		"moveApplicationAcrossQueues": plain(wire.Reader.MoveRequest, func(user string, req wire.MoveRequest) ([]byte, error) {
			return nil, m.Move(user, req)
		}),
		"updateApplicationPriority": plain(wire.Reader.PriorityRequest, func(user string, req wire.PriorityRequest) ([]byte, error) {
			priority, err := m.SetPriority(user, req)
			return wire.Wrap(wire.AppendPriority, priority), err
		}),
		"updateApplicationTimeouts": plain(wire.Reader.DeadlineRequest, func(user string, req wire.DeadlineRequest) ([]byte, error) {
			return wire.Wrap(wire.AppendDeadline, req.Deadline), m.SetDeadline(user, req)
		}),
		wire.NodeSignal: func(user string, body []byte) ([]byte, error) {
			requests, err := wire.DecodeNodeRequests(wire.NodeSignal, body)
			if err != nil {
				return nil, err
			}
			return nil, m.Signal(user, requests[0].ID, requests[0].Signal)
		},
	}
}

func queries(m *model.Cluster) map[string]clientMethod {
	return map[string]clientMethod{
		"getApplicationReport": wrapped(wire.Reader.ApplicationID, func(user string, id records.ApplicationID) ([]byte, error) {
			report, err := m.Report(user, id)
			return wire.Wrap(wire.AppendApplicationReport, report), err
		}),
		"getApplications": plain(wire.Reader.ApplicationFilter, func(user string, f records.ApplicationFilter) ([]byte, error) {
			return wire.Wrap(wire.AppendApplicationReport, m.Reports(user, f)...), nil
		}),
		"getApplicationAttemptReport": wrapped(wire.Reader.AttemptID, func(user string, id records.AttemptID) ([]byte, error) {
			report, err := m.AttemptReport(user, id)
			return wire.Wrap(wire.AppendAttemptReport, report), err
		}),
		"getApplicationAttempts": wrapped(wire.Reader.ApplicationID, func(user string, id records.ApplicationID) ([]byte, error) {
			reports, err := m.Attempts(user, id)
			return wire.Wrap(wire.AppendAttemptReport, reports...), err
		}),
		"getContainerReport": wrapped(wire.Reader.ContainerID, func(user string, id records.ContainerID) ([]byte, error) {
			report, err := m.ContainerReport(user, id)
			return wire.Wrap(wire.AppendContainerReport, report), err
		}),
		"getContainers": wrapped(wire.Reader.AttemptID, func(user string, id records.AttemptID) ([]byte, error) {
			reports, err := m.ContainerReports(user, id)
			return wire.Wrap(wire.AppendContainerReport, reports...), err
		}),
		"getClusterNodes": plain(wire.Reader.NodeFilter, func(_ string, states []records.NodeState) ([]byte, error) {
			return wire.Wrap(wire.AppendNodeReport, m.NodeReports(states)...), nil
		}),
		"getResourceProfiles": func(string, []byte) ([]byte, error) { return nil, nil }, // by which appclient knows Hadoop 3.1
		"getClusterMetrics": func(string, []byte) ([]byte, error) {
			return wire.Wrap(wire.AppendNodeCounts, m.NodeCounts()), nil
		},
		"getQueueInfo": plain(wire.Reader.QueueRequest, func(_ string, req wire.QueueRequest) ([]byte, error) {
			return wire.Wrap(wire.AppendQueueReport, m.QueueReports(req)...), nil
		}),
	}
}
