//go:build hadoop

package cluster

// Settings are Hadoop configuration keys and their values. Each key goes to the
// file where an administrator would put it. An empty value takes back the
// harness's own, leaving Hadoop's default. Values may use ${cluster.dir}, the
// cluster's directory, and ${cluster.conf.dir}, where Config.Files are.
type Settings map[string]string

// Config describes a cluster. The zero value is the default cluster:
//
//   - DefaultNodes, with containers from 128 MB to 4,096 MB, 4 vcores and 2 GPUs;
//   - the CapacityScheduler with the DominantResourceCalculator and the queues
//     default (50%), batch (30%) and small (20%, the only one that cannot grow);
//   - work-preserving RM recovery, application priorities up to 10, up to 5
//     attempts, node labels, opportunistic containers, and the placement
//     constraint handler "scheduler";
//   - no memory checks, and containers' files and logs kept after they end;
//   - the users alice (in the groups users and analysts), bob (in users),
//     gateway (who may impersonate alice alone) and admin.
type Config struct {
	Nodes    []Node            // nil means DefaultNodes
	Settings Settings          // for every daemon and for clients
	Files    map[string]string // put in every configuration directory; executable if they start with #!

	Fair       bool // the FairScheduler, with the same three queues
	MemoryOnly bool // the DefaultResourceCalculator, which rules out named resources
	HA         bool // two RMs, rm1 and rm2

	HDFS           bool // a NameNode and a DataNode as the default file system, with /tmp and users' homes
	NameNodeHA     bool // HDFS with two NameNodes, nn1 and nn2, under the nameservice "spindle"
	LogAggregation bool // to HDFS if there is one, or else to a local directory
	Timeline       bool // a version 1 timeline server
	HTTPS          bool // every web server speaks https alone

	// Kerberos secures RPC and, by SPNEGO, the web servers, and turns on YARN's
	// ACLs. Containers still run as the user who runs the tests.
	Kerberos   bool
	Protection string // hadoop.rpc.protection: authentication (the default), integrity, privacy or a list
}

// Node describes a NodeManager. The first is on 127.0.0.2, the next on
// 127.0.0.3 and so on; these addresses are also their host names.
type Node struct {
	Rack       string            // empty means /default-rack
	MemoryMB   int               // 0 means 8,192
	VCores     int               // 0 means 16
	GPUs       int               // of yarn.io/gpu, declared only
	Label      string            // an exclusive partition that every queue may use
	Attributes map[string]string // the RM shows them under the prefix nm.yarn.io
	NoConfDir  bool              // containers get no HADOOP_CONF_DIR
	Settings   Settings          // for this node alone
}

// DefaultNodes returns the nodes of a Config that names none.
func DefaultNodes() []Node {
	return []Node{
		{Rack: "/rack1", GPUs: 2, Attributes: map[string]string{"zone": "east"}},
		{Rack: "/rack2", GPUs: 2, Attributes: map[string]string{"zone": "west"}},
	}
}

func (cfg Config) withDefaults() Config {
	if cfg.Nodes == nil {
		cfg.Nodes = DefaultNodes()
	}
	cfg.HDFS = cfg.HDFS || cfg.NameNodeHA
	return cfg
}
