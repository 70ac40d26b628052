// Package pb holds the generated code for the messages that Spindle exchanges
// with Hadoop.
//
// The .proto files declare only what Spindle uses, under a package and file
// names of their own, so that a program can also link an HDFS client. The
// comment "Hadoop: name" above a message or enum names its counterpart, against
// which a test under interop checks every field. A field is bytes here and a
// message there when package wire has a hand-written codec for that record.
package pb

//go:generate go run -C generator . ..
