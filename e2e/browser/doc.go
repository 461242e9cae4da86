// Package browser tests the HTML report in headless Chromium. Run it with
// `make test-browser`; $CHROMIUM names the browser if it is not on the PATH.
package browser
