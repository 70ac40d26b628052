// Package filestore reads and writes the files that a cluster's nodes share: on
// HDFS, or in a directory that every node mounts.
//
// [Open] picks the store for a URL, or for a path on the cluster's fs.defaultFS:
//
//	store, path, err := filestore.Open(filestore.Config{Conf: c}, "/user/ada/model.zip")
//	…
//	info, err := store.Create(ctx, path, content, 0o600)
//
// A submitter stages an application's files this way. An ApplicationMaster makes
// the same calls, with the delegation token that it was started with.
//
// HDFS is reached through WebHDFS, so the web ports of the NameNodes and the
// DataNodes must be reachable; a NameNode's RPC port serves only to renew tokens
// and to remove files by token. The client finds the active NameNode, speaks
// SPNEGO where there is a Kerberos login, and trusts the certificates in ssl-
// client.xml. On a cluster that encrypts its traffic it refuses plain HTTP.
package filestore
