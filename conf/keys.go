package conf

import (
	"slices"
	"strings"
)

// noDefault marks a key to which Hadoop's *-default.xml files give no value.
const noDefault = ""

// knownKeys lists every key that Spindle reads, with its value in Hadoop's
// *-default.xml files. It also decides what ForContainers hands over. A key for an
// address or a host stands for its longer forms too, such as
// yarn.resourcemanager.address.rm1.
var knownKeys = map[string]string{
	// Security
	"hadoop.security.authentication":             "simple",
	"hadoop.rpc.protection":                      "authentication",
	"hadoop.security.token.service.use_ip":       "true",
	"hadoop.ssl.client.conf":                     "ssl-client.xml",
	"ipc.client.fallback-to-simple-auth-allowed": "false",
	"yarn.resourcemanager.principal":             noDefault,
	"yarn.resourcemanager.principal.pattern":     noDefault,

	// RPC
	"ipc.client.connect.timeout":        "20000",
	"ipc.client.connection.maxidletime": "10000",
	"ipc.client.ping":                   "true",
	"ipc.ping.interval":                 "60000",
	"ipc.client.rpc-timeout.ms":         "120000",
	"ipc.maximum.data.length":           "134217728",
	"ipc.maximum.response.length":       "134217728",
	"yarn.rpc.nm-command-timeout":       noDefault,

	// ResourceManager
	"yarn.resourcemanager.hostname":                                   "0.0.0.0",
	"yarn.resourcemanager.address":                                    "${yarn.resourcemanager.hostname}:8032",
	"yarn.resourcemanager.scheduler.address":                          "${yarn.resourcemanager.hostname}:8030",
	"yarn.resourcemanager.webapp.address":                             "${yarn.resourcemanager.hostname}:8088",
	"yarn.resourcemanager.webapp.https.address":                       "${yarn.resourcemanager.hostname}:8090",
	"yarn.resourcemanager.ha.enabled":                                 "false",
	"yarn.resourcemanager.ha.rm-ids":                                  noDefault,
	"yarn.resourcemanager.connect.max-wait.ms":                        "900000",
	"yarn.resourcemanager.connect.retry-interval.ms":                  "30000",
	"yarn.client.failover-max-attempts":                               noDefault,
	"yarn.client.failover-sleep-base-ms":                              noDefault,
	"yarn.client.failover-sleep-max-ms":                               noDefault,
	"yarn.am.liveness-monitor.expiry-interval-ms":                     "900000",
	"yarn.nm.liveness-monitor.expiry-interval-ms":                     "600000",
	"yarn.resourcemanager.placement-constraints.handler":              "disabled",
	"yarn.resourcemanager.scheduler.class":                            "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler",
	"yarn.resourcemanager.scheduler.autocorrect.container.allocation": "false",
	"yarn.scheduler.include-port-in-node-name":                        "false",
	"yarn.http.policy":                                                "HTTP_ONLY",
	"yarn.web-proxy.address":                                          noDefault,

	// Submission
	"yarn.resourcemanager.application-tag-based-placement.force-lowercase": "true",

	// NodeManagers
	"yarn.client.nodemanager-connect.max-wait-ms":       "180000",
	"yarn.client.nodemanager-connect.retry-interval-ms": "10000",

	// Racks
	"net.topology.node.switch.mapping.impl": "org.apache.hadoop.net.ScriptBasedMapping",
	"net.topology.script.file.name":         noDefault,
	"net.topology.script.number.args":       "100",
	"net.topology.table.file.name":          noDefault,

	// Files
	"spindle.staging.dir":                        noDefault,
	"fs.defaultFS":                               "file:///",
	"dfs.nameservices":                           noDefault,
	"dfs.ha.namenodes":                           noDefault,
	"dfs.namenode.rpc-address":                   noDefault,
	"dfs.namenode.kerberos.principal":            noDefault,
	"dfs.namenode.kerberos.principal.pattern":    "*",
	"dfs.namenode.http-address":                  "0.0.0.0:9870",
	"dfs.namenode.https-address":                 "0.0.0.0:9871",
	"dfs.http.policy":                            "HTTP_ONLY",
	"dfs.encrypt.data.transfer":                  "false",
	"dfs.data.transfer.protection":               noDefault,
	"dfs.webhdfs.rest-csrf.custom-header":        "X-XSRF-HEADER",
	"dfs.http.client.failover.max.attempts":      "15",
	"dfs.http.client.failover.sleep.base.millis": "500",
	"dfs.http.client.failover.sleep.max.millis":  "15000",

	// Trust for https; these two are Spindle's own
	"spindle.tls.ca-file":         noDefault,
	"spindle.tls.ca-certificates": noDefault,

	// Logs
	"yarn.log-aggregation-enable":                "false",
	"yarn.log-aggregation.file-formats":          "TFile",
	"yarn.nodemanager.remote-app-log-dir":        "/tmp/logs",
	"yarn.nodemanager.remote-app-log-dir-suffix": "logs",

	// Timeline Service
	"yarn.timeline-service.enabled":                  "false",
	"yarn.timeline-service.version":                  "1.0f",
	"yarn.timeline-service.versions":                 noDefault,
	"yarn.timeline-service.hostname":                 "0.0.0.0",
	"yarn.timeline-service.webapp.address":           "${yarn.timeline-service.hostname}:8188",
	"yarn.timeline-service.webapp.https.address":     "${yarn.timeline-service.hostname}:8190",
	"yarn.timeline-service.http-authentication.type": "simple",
	"yarn.timeline-service.client.best-effort":       "false",
}

// isKnown reports whether Spindle reads key.
func isKnown(key string) bool {
	if _, ok := knownKeys[key]; ok {
		return true
	}
	// The middle of these names is that of a log format, which the cluster chooses.
	if strings.HasPrefix(key, "yarn.log-aggregation.") {
		return hasSuffix(key, ".remote-app-log-dir", ".remote-app-log-dir-suffix")
	}
	for dot := strings.LastIndexByte(key, '.'); dot >= 0; dot = strings.LastIndexByte(key, '.') {
		key = key[:dot]
		if _, ok := knownKeys[key]; ok {
			return hasSuffix(key, "address", "hostname", "namenodes")
		}
	}
	return false
}

func hasSuffix(s string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}
