// Package security holds what a program needs to prove who it is to Hadoop.
//
// An ApplicationMaster (AM) proves itself with tokens, even on a cluster
// without Kerberos. [CredentialsFromEnv] reads those that YARN gave it, and
// [Credentials.ForContainers] gives the part that may be handed on. The amrm
// and nmclient packages do both by default.
//
// A submitter has an [Identity]: a plain user name, a Kerberos principal from
// the ticket cache or a keytab, or delegation tokens, optionally acting for a
// proxy user. [IdentityFromEnv] picks as Hadoop's own commands do.
//
// Delegation tokens die after a week at most. An AM that must live longer is
// submitted with a keytab, and [StartRenewal] keeps its Credentials fresh.
//
// No type here shows a password or a key when it is printed or logged.
package security
