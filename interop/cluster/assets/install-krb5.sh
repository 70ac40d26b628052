# Unpacks Debian's MIT Kerberos into the directory $1. Nothing is installed on
# the system and no service starts, so this needs no privileges.
set -euo pipefail
cd "$1"
mkdir -p apt/lists/partial apt/cache
apt=(apt-get -qq -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt/cache")
"${apt[@]}" update
"${apt[@]}" download krb5-kdc krb5-admin-server krb5-user libkrb5-3 libkrb5support0 libk5crypto3 libgssapi-krb5-2 \
	'^libgssrpc[0-9]' '^libkdb5-[0-9]' '^libkadm5(srv|clnt)-mit[0-9]' '^libverto(-libev)?1' '^libev4'
for deb in *.deb; do
	dpkg-deb -x "$deb" .
done
rm -r apt ./*.deb
ln -s usr/lib/*-linux-gnu* libs
