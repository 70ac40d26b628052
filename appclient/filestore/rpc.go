package filestore

import (
	"context"
	"errors"
	"time"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// WebHDFS takes a token only in the URL, and a NameNode logs every URL. So the two
// calls in which an AM would show a live token without being asked to touch any
// file go to the RPC port: removing its staged files, and renewing its tokens.

const (
	protocolNameNode = "org.apache.hadoop.hdfs.protocol.ClientProtocol"
	rpcPatience      = time.Minute // enough for a failover
)

// hasRPC is false for a webhdfs: URL, which names only a web port.
func (h *hdfs) hasRPC() bool { return h.root.Scheme == "hdfs" }

func (h *hdfs) removeByRPC(ctx context.Context, name string) error {
	const pathField, recursiveField = 1, 2
	_, err := h.callRPC(ctx, "delete", wire.AppendBool(wire.AppendBytes(nil, pathField, name), recursiveField, true))
	return err
}

// renewByRPC uses the messages that the RM does.
func (h *hdfs) renewByRPC(ctx context.Context, token records.Token) (time.Time, error) {
	reply, err := h.callRPC(ctx, "renewDelegationToken", wire.Wrap(wire.AppendToken, token))
	if err != nil {
		return time.Time{}, err
	}
	return wire.Decode(reply, wire.Reader.Expiry)
}

// callRPC connects for one call, since they are rare.
func (h *hdfs) callRPC(ctx context.Context, method string, request []byte) ([]byte, error) {
	cfg, err := rpc.NodeConfig(h.conf)
	if err != nil {
		return nil, err
	}
	service, err := h.tokenService(ctx)
	if err != nil {
		return nil, err
	}
	if cfg.Addresses, err = rpcAddresses(h.conf, &h.root); err != nil {
		return nil, err
	}
	cfg.Protocol, cfg.Dial, cfg.Retry = protocolNameNode, h.dial, rpc.Retry{MaxWait: rpcPatience}
	cfg.Auth = h.id.NameNodeAuthenticator(h.conf, service)
	client := rpc.NewClient(cfg)
	defer client.Close()
	reply, err := client.Call(ctx, method, request)
	if remote, ok := errors.AsType[*records.RemoteError](err); ok && !errors.Is(err, records.ErrUnreachable) {
		err = webclient.ExceptionError{RemoteError: remote}
	}
	return reply, err
}
