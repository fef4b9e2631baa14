package define

import "strings"

// PackagesFolder is where a program carries the source of the installed packages that it imports.
const PackagesFolder = ".kedi/registry/"

// PackageFile returns the file that an import names if it is of an installed package.
func PackageFile(module string) string {
	if !strings.Contains(module, "/") {
		module += "/main"
	}
	return PackagesFolder + module + ".kedi"
}
