package security_test

import (
	"fmt"
	"log"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func ExampleCredentials_ForContainers() {
	var am security.Credentials // in an AM, from CredentialsFromEnv
	am.AddToken(records.Token{Kind: records.AMRMTokenKind})
	am.AddToken(records.Token{Kind: records.HDFSTokenKind, Service: "ha-hdfs:main"})
	am.SetSecretKey("db.password", records.NewSecret("swordfish"))

	fmt.Println(am.ForContainers())
	// Output: Credentials[secret("db.password") token(HDFS_DELEGATION_TOKEN "ha-hdfs:main")]
}

func ExampleIdentity_Impersonate() {
	id, err := security.SimpleIdentity("gateway").Impersonate("alice")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(id.User())
	fmt.Println(id)
	// Output:
	// alice
	// alice via gateway (simple)
}

func ExampleKerberosIdentity() {
	id, err := security.KerberosIdentity(security.KerberosConfig{
		Principal: "etl/_HOST@EXAMPLE.COM",
		Keytab:    "/etc/security/keytabs/etl.keytab",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(id) // give it to appclient.Config.Identity
}
