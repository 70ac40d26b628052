package rpc

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/sasl"
)

type keys = map[string]string

func haConf(more keys) *conf.Config {
	all := keys{
		rmPrefix + "ha.enabled": "true", rmPrefix + "ha.rm-ids": "rm1, rm2",
		rmPrefix + "hostname.rm1": "One", rmPrefix + "hostname.rm2": "\n two ",
	}
	maps.Copy(all, more)
	return conf.New(all)
}

func TestDefaultSettings(t *testing.T) {
	var defaults *conf.Config
	want := Config{
		Protocol: ProtocolScheduler, Addresses: []string{"0.0.0.0:8030"}, Protection: []sasl.Protection{sasl.Authentication},
		ConnectTimeout: 20 * time.Second, CallTimeout: 2 * time.Minute, PingInterval: time.Minute, IdleTimeout: 10 * time.Second,
		MaxRequestBytes: 128 << 20, MaxReplyBytes: 128 << 20, Retry: Retry{15 * time.Minute, 2 * time.Second},
	}
	cfg, err := SchedulerConfig(defaults)
	require.NoError(t, err)
	require.Equal(t, want, cfg)

	want.Protocol, want.Addresses, want.CallTimeout, want.Retry.MaxWait = ProtocolNode, nil, time.Minute, 3*time.Minute
	cfg, err = NodeConfig(defaults)
	require.NoError(t, err)
	require.Equal(t, want, cfg)
}

func TestSecuritySettings(t *testing.T) {
	cfg, err := ClientConfig(conf.New(keys{"hadoop.security.authentication": " Kerberos ", "hadoop.rpc.protection": "PRIVACY, integrity"}))
	require.NoError(t, err)
	require.True(t, cfg.Secure)
	require.False(t, cfg.FallbackToSimple)
	require.Equal(t, []sasl.Protection{sasl.Privacy, sasl.Integrity}, cfg.Protection)
}

func TestAnAddressKeyOverridesOnlyItsOwnRMAndPort(t *testing.T) {
	c := haConf(keys{rmPrefix + "address.rm2": "other:9", "yarn.http.policy": "HTTPS_ONLY", "hadoop.security.token.service.use_ip": "false"})
	client, err := ClientConfig(c)
	require.NoError(t, err)
	require.Equal(t, []string{"One:8032", "other:9"}, client.Addresses)
	scheduler, err := SchedulerConfig(c)
	require.NoError(t, err)
	require.Equal(t, []string{"One:8030", "two:8030"}, scheduler.Addresses)
	urls, err := WebURLs(c)
	require.NoError(t, err)
	require.Equal(t, []string{"https://One:8090", "https://two:8090"}, urls)
	service, err := TokenService(t.Context(), c, client.Addresses...)
	require.NoError(t, err)
	require.Equal(t, "one:8032,other:9", service)
	service, err = TokenService(t.Context(), conf.New(nil), "localhost:1", "127.0.0.9:2")
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1:1,127.0.0.9:2", service)
}

func TestAddressForms(t *testing.T) {
	for text, want := range (keys{"rm": "rm:8032", "rm_1:7": "rm_1:7", "yarn://rm:7/": "rm:7", "[::1]": "[::1]:8032", "[::1]:7": "[::1]:7"}) {
		cfg, err := ClientConfig(conf.New(keys{rmPrefix + "address": text}))
		require.NoError(t, err)
		require.Equal(t, []string{want}, cfg.Addresses)
	}
}

func TestHowLongToKeepTrying(t *testing.T) {
	const failover = "yarn.client.failover-"
	for want, settings := range map[Retry]keys{
		{15 * time.Minute, 2 * time.Second}:        nil,
		{-time.Millisecond, 2 * time.Second}:       {rmPrefix + "connect.max-wait.ms": "-1"},
		{time.Second, 250 * time.Millisecond}:      {rmPrefix + "connect.max-wait.ms": "1000", rmPrefix + "connect.retry-interval.ms": "250"},
		{time.Minute, 2 * time.Second}:             {failover + "max-attempts": "3"},
		{0, 2 * time.Second}:                       {failover + "max-attempts": "0"},
		{-1, 2 * time.Second}:                      {failover + "max-attempts": "2147483647"},
		{3400 * time.Millisecond, 1 * time.Second}: {failover + "max-attempts": "6", failover + "sleep-base-ms": "100", failover + "sleep-max-ms": "1000"},
	} {
		cfg, err := SchedulerConfig(haConf(settings))
		require.NoError(t, err)
		require.Equal(t, want, cfg.Retry)
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for _, bad := range [][2]string{
		{"hadoop.rpc.protection", "privacy,secrecy"},
		{"hadoop.security.authentication", "kerbros"},
		{"ipc.client.connect.timeout", "soon"},
		{rmPrefix + "connect.max-wait.ms", "-2"},
		{rmPrefix + "connect.retry-interval.ms", "-1"},
		{"yarn.client.failover-max-attempts", "many"},
		{rmPrefix + "ha.rm-ids", " "},
		{rmPrefix + "hostname.rm2", " "},
		{rmPrefix + "address.rm1", "rm:99999"},
		{rmPrefix + "address.rm1", "${unset}:8032"},
		{rmPrefix + "address.rm1", "a,b"},
	} {
		_, err := ClientConfig(haConf(keys{bad[0]: bad[1]}))
		require.ErrorContains(t, err, bad[0], bad[1])
	}
}
