# Makes, in the directory $1, a certificate authority (ca.pem, trust.jks) and a
# certificate from it for the loopback hosts (server.jks), with the keytool $2.
# The authority's key is thrown away, so it can vouch for nothing else.
set -euo pipefail
cd "$1"
keytool=$2
store() { "$keytool" -J-XX:TieredStopAtLevel=1 -storetype JKS -storepass changeit -noprompt -keystore "$@"; }
key=(-genkeypair -keyalg RSA -keysize 2048 -keypass changeit)
dates=(-startdate -1d -validity 3650)
names=dns:localhost$(printf ',ip:127.0.0.%d' {1..32})

store ca.jks "${key[@]}" "${dates[@]}" -alias ca -dname 'CN=Spindle test CA' -ext bc:c
store ca.jks -exportcert -alias ca -rfc -file ca.pem
store trust.jks -importcert -alias ca -file ca.pem
store server.jks "${key[@]}" -alias server -dname CN=localhost
store server.jks -certreq -alias server -file server.csr
store ca.jks -gencert -alias ca "${dates[@]}" -ext "san=$names" -rfc -infile server.csr -outfile server.pem
cat server.pem ca.pem | store server.jks -importcert -alias server
rm ca.jks
chmod 600 server.jks
