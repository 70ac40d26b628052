// Package launch turns a [records.Launch] into the launch context that a
// NodeManager takes, and back, and renders the script that a node makes of it.
//
// Hadoop's ContainerLaunch first replaces markers such as <LOG_DIR> and {{ in
// the command and in variables. It then pastes them, unescaped, into a script:
//
//	export NAME="value"
//	exec /bin/bash -c "command"
//
// Everything here is escaped for those double quotes. The command closes and
// reopens them, so that each argument is a word of its own, parsed only once:
//
//	exec /bin/bash -c "exec -- \"\$@\"" "bash" "echo" "a b" >>"<LOG_DIR>/stdout" 2>>"<LOG_DIR>/stderr"
package launch
