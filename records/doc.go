// Package records holds the plain values that YARN's clients exchange: IDs,
// resources, containers, launches, tokens, reports and remote errors.
//
// IDs and [Resource] are comparable, so they serve as map keys, and they print
// as Hadoop prints them. A [Secret] never prints its contents. Nothing here
// does I/O.
package records
