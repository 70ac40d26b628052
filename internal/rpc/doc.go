// Package rpc speaks version 9 of Hadoop's RPC protocol, as client and as server.
//
// A connection opens with a preamble and a SASL exchange, names its protocol
// and user in a context message, and then carries any number of calls at once:
//
//	preamble  "hrpc" | 9 | service class | 0xDF for SASL, or 0
//	frame     length (4, big-endian) | messages, each after its length as a varint
//	call      frame of: request header, method header, request
//	reply     frame of: reply header, reply (absent after an error)
//
// Under integrity or privacy the frames form a stream that is cut into pieces,
// each wrapped by the mechanism and sent in a frame of its own.
//
// A [Client] hides connections: it dials when needed, resends what may be
// resent, and moves between the addresses of a highly available RM.
// [SchedulerConfig], [ClientConfig] and [NodeConfig] read its settings from
// Hadoop's configuration. Client and [Server] both work inside testing/synctest.
package rpc
