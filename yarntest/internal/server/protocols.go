package server

import (
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/tokens"
)

// fromMaster decodes a call of ApplicationMasterProtocol for the model.
func fromMaster[T any](s *Server, codec func(wire.Reader) T, serve func(tokens.AMRM, T) ([]byte, error)) rpc.Handler {
	return s.handler(records.NodeID{}, func(call *rpc.Incoming) ([]byte, error) {
		who, err := tokens.ParseAMRM(call.Token)
		if err != nil {
			return nil, err
		}
		req, err := wire.Decode(call.Body, codec)
		if err != nil {
			return nil, err
		}
		return serve(who, req)
	})
}

func (s *Server) schedulerConfig() rpc.ServerConfig {
	return rpc.ServerConfig{Protocol: rpc.ProtocolScheduler, Password: s.model.AMRMPassword, Methods: map[string]rpc.Handler{
		wire.MethodRegister:     fromMaster(s, wire.Reader.RegisterRequest, s.model.Register),
		wire.MethodAllocate:     fromMaster(s, wire.Reader.AllocateRequest, s.model.Allocate),
		wire.MethodFinishMaster: fromMaster(s, wire.Reader.FinishRequest, s.model.Finish),
	}}
}

var nodeMethods = []string{
	wire.NodeStart, wire.NodeStop, wire.NodeStatus, wire.NodeUpdate, wire.NodeLocalizations, wire.NodeSignal,
	wire.NodeLocalize, wire.NodeReinitialize, wire.NodeRestart, wire.NodeRollback, wire.NodeCommit,
}

func (s *Server) nodeConfig(node records.NodeID) rpc.ServerConfig {
	handler := s.handler(node, func(call *rpc.Incoming) ([]byte, error) {
		who, err := tokens.ParseNM(call.Token)
		if err != nil {
			return nil, err
		}
		requests, err := wire.DecodeNodeRequests(call.Method, call.Body)
		if err != nil {
			return nil, err
		}
		return s.model.NodeCall(who, call.Method, requests, call.Retry > 0)
	})
	cfg := rpc.ServerConfig{
		Protocol: rpc.ProtocolNode, Methods: make(map[string]rpc.Handler, len(nodeMethods)),
		Password: func(identifier []byte) ([]byte, error) { return s.model.NMPassword(node, identifier) },
	}
	for _, method := range nodeMethods {
		cfg.Methods[method] = handler
	}
	return cfg
}
