#!/bin/sh
# Regenerates the certificates of the ssl_*.py programs. Needs OpenSSL 3.4 or later. The keys are only for tests.
set -eu
cd "$(dirname "$0")"

START=20200101000000Z
CENTURY_END=21270101000000Z

# create_certificate NAME SERIAL END [OPTION...] writes NAME.pem, which holds a key and a certificate.
create_certificate() {
    name=$1 serial=$2 end=$3
    shift 3
    openssl req -x509 -quiet -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
        -subj "/O=Gantry tests/CN=$name" -set_serial "$serial" -not_before $START -not_after "$end" \
        -addext subjectKeyIdentifier=hash -keyout "$name.key" -out "$name.crt" "$@"
    cat "$name.key" "$name.crt" >"$name.pem"
}

create_leaf() {
    create_certificate "$@" -CA authority.crt -CAkey authority.key -addext authorityKeyIdentifier=keyid
}

create_certificate authority 1 $CENTURY_END \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign,cRLSign
create_leaf server 2 $CENTURY_END -addext subjectAltName=DNS:localhost,DNS:a,IP:127.0.0.1,IP:::1 \
    -addext 'authorityInfoAccess=OCSP;URI:http://ocsp.test/,caIssuers;URI:http://authority.test/' \
    -addext crlDistributionPoints=URI:http://crl.test/
create_leaf other 3 $CENTURY_END -addext subjectAltName=DNS:other.test
create_leaf expired 4 20210101000000Z -addext subjectAltName=DNS:localhost
create_leaf client 5 $CENTURY_END -addext extendedKeyUsage=clientAuth
openssl pkcs8 -topk8 -iter 16 -in client.key -passout pass:secret | cat - client.crt >client.pem
mv authority.crt authority.pem
rm ./*.key ./*.crt
