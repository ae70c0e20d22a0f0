// The benchmark's large module, since Go's runtime comes to megabytes.
package main

import "fmt"

func main() {
	fmt.Println("hello")
}
