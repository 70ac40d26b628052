// Package records holds the plain values that YARN's clients exchange. Nothing
// here does I/O.
//
//   - [ApplicationID], [AttemptID], [ContainerID] and [NodeID] name things.
//   - A [Resource] is a size, and a [Constraint] limits where a container goes.
//   - A [Container] is a grant, a [Launch] is what runs in it, and its
//     [ContainerStatus] has an [ExitStatus] that says how it ended.
//   - [ApplicationReport], [NodeReport] and their like are the ResourceManager's views.
//   - A [Token] proves an identity. Its password is a [Secret], which never prints.
//   - A [RemoteError] is a daemon's exception, and matches this package's
//     sentinels through [errors.Is].
//
// IDs and resources are comparable, so they serve as map keys, and they print as
// Hadoop prints them.
package records
