package filestore

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/conf"
)

const (
	rpcAddressKey  = "dfs.namenode.rpc-address"
	defaultRPCPort = "8020"
)

// webScheme returns the scheme in which to speak to the file system at u.
// WebHDFS has no protection but TLS, so plain HTTP would undo a cluster's privacy.
func webScheme(c *conf.Config, u *url.URL) (string, error) {
	private, protected := "", false
	for _, key := range []string{"dfs.data.transfer.protection", "hadoop.rpc.protection"} {
		if levels := c.Strings(key); len(levels) > 0 { // the first is the one preferred
			protected = protected || !strings.EqualFold(levels[0], "authentication")
			if strings.EqualFold(levels[0], "privacy") {
				private = key + " is privacy"
			}
		}
	}
	if c.Bool("dfs.encrypt.data.transfer") {
		private, protected = "dfs.encrypt.data.transfer is true", true
	}
	policy := strings.ToUpper(c.Trimmed("dfs.http.policy"))
	switch {
	case u.Scheme == "swebhdfs":
		return "https", nil
	case u.Scheme == "webhdfs" && private != "":
		return "", fmt.Errorf("%s, but a webhdfs:// URL means plain HTTP; use swebhdfs:// or hdfs://", private)
	case u.Scheme == "webhdfs":
		return "http", nil
	case policy == "HTTPS_ONLY", policy == "HTTP_AND_HTTPS" && protected:
		return "https", nil
	case policy != "HTTP_ONLY" && policy != "HTTP_AND_HTTPS":
		return "", fmt.Errorf("dfs.http.policy is %q, not HTTP_ONLY, HTTPS_ONLY or HTTP_AND_HTTPS", policy)
	case private != "":
		return "", fmt.Errorf("%s, but dfs.http.policy is HTTP_ONLY: files and tokens would cross the network in the clear; HDFS must offer https", private)
	}
	return "http", nil
}

// isNameservice reports whether authority names a group of NameNodes, not a host.
func isNameservice(c *conf.Config, authority string) bool {
	return len(c.Strings("dfs.ha.namenodes."+authority)) > 0
}

// nameNodes returns the web address of each NameNode of the file system at u.
func nameNodes(c *conf.Config, u *url.URL, scheme string) ([]string, error) {
	key := "dfs.namenode." + scheme + "-address"
	// web returns the address under key+suffix. Where that has no host, as by
	// default, the NameNode's is the one of its RPC address.
	web := func(suffix, rpcAddress string) (string, error) {
		own := c.Trimmed(key + suffix)
		host, port, err := net.SplitHostPort(cmp.Or(own, c.Trimmed(key)))
		if err != nil {
			return "", fmt.Errorf("%s%s: %w", key, suffix, err)
		}
		if own == "" || host == "" || net.ParseIP(host).IsUnspecified() {
			host = (&url.URL{Host: rpcAddress}).Hostname()
		}
		if host == "" {
			return "", fmt.Errorf("neither %s%s nor dfs.namenode.rpc-address%[2]s names a host", key, suffix)
		}
		return net.JoinHostPort(host, port), nil
	}
	rpcAddress := func(suffix string) string { return c.Trimmed(rpcAddressKey + suffix) }

	if isNameservice(c, u.Hostname()) {
		var addresses []string
		for _, suffix := range nameNodeSuffixes(c, u.Hostname()) {
			address, err := web(suffix, rpcAddress(suffix))
			if err != nil {
				return nil, err
			}
			addresses = append(addresses, address)
		}
		return addresses, nil
	}
	if u.Scheme != "hdfs" && u.Port() != "" {
		return []string{u.Host}, nil
	}

	// The settings describe this NameNode only if they name its RPC address.
	suffixes := []string{""}
	for _, nameservice := range c.Strings("dfs.nameservices") {
		suffixes = append(nameNodeSuffixes(c, nameservice), suffixes...)
	}
	same := func(address string) bool {
		return strings.EqualFold(withRPCPort(address), withRPCPort(u.Host))
	}
	suffix, described := "", false
	if i := slices.IndexFunc(suffixes, func(s string) bool { return same(rpcAddress(s)) }); i >= 0 {
		suffix, described = suffixes[i], true
	} else if def, err := defaultFS(c); err == nil {
		described = same(def.Host)
	}
	address, err := web(suffix, u.Host)
	if !described { // another cluster's: only the port can be the same
		address = net.JoinHostPort(u.Hostname(), (&url.URL{Host: address}).Port())
	}
	return []string{address}, err
}

// rpcAddresses returns the RPC address of each NameNode of the file system at an hdfs: URL.
func rpcAddresses(c *conf.Config, u *url.URL) ([]string, error) {
	if !isNameservice(c, u.Hostname()) {
		return []string{withRPCPort(u.Host)}, nil
	}
	var addresses []string
	for _, suffix := range nameNodeSuffixes(c, u.Hostname()) {
		address := c.Trimmed(rpcAddressKey + suffix)
		if address == "" {
			return nil, fmt.Errorf("%s%s is not set", rpcAddressKey, suffix)
		}
		addresses = append(addresses, withRPCPort(address))
	}
	return addresses, nil
}

// nameNodeSuffixes returns the endings of the keys of a nameservice's NameNodes.
func nameNodeSuffixes(c *conf.Config, nameservice string) []string {
	var suffixes []string
	for _, id := range c.Strings("dfs.ha.namenodes." + nameservice) {
		suffixes = append(suffixes, "."+nameservice+"."+id)
	}
	if suffixes == nil {
		return []string{"." + nameservice}
	}
	return suffixes
}

func withRPCPort(address string) string {
	u := url.URL{Host: address}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultRPCPort))
}
