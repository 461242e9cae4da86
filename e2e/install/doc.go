// Package install tests the release files and the installation from source, in
// temporary folders. It needs git, dpkg-deb, tar, zip, man, zsh and fish:
//
//	go test -tags dist ./e2e/install
package install
