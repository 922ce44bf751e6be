package ghsim

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"sync"
)

// An RSA key takes longer to make than most tests take to run, so each is made
// on first use and shared by the Servers of one process.
var sharedKeys sync.Map

func sharedKey(name string) *rsa.PrivateKey {
	generate, _ := sharedKeys.LoadOrStore(name, sync.OnceValue(func() *rsa.PrivateKey {
		return must(rsa.GenerateKey(rand.Reader, 2048))
	}))
	return generate.(func() *rsa.PrivateKey)()
}

func encodeKey(key *rsa.PrivateKey) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}
