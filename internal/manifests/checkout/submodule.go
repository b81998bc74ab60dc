package checkout

import (
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
)

// openSubmodule returns the working files of a submodule, or nil if it is not checked out in a way that can be read.
func (c *Checkout) openSubmodule(folder string) *node {
	submodule, err := Open(filepath.Join(c.root.Name(), folder))
	if err != nil {
		return nil
	}
	c.submodules = append(c.submodules, submodule)
	return submodule.mounted(submodule.Files)
}

// submoduleAt returns the files of one commit of a working submodule. It is nil if n is none, or lacks the commit.
func (n *node) submoduleAt(commit plumbing.Hash) *node {
	if n == nil || n.submodule == nil {
		return nil
	}
	revision, err := n.submodule.Resolve(commit.String())
	if err != nil {
		return nil
	}
	tree, err := n.submodule.Tree(revision)
	if err != nil {
		return nil
	}
	return n.submodule.mounted(tree)
}

// mounted returns one of a submodule's trees as a folder of the checkout above it.
func (c *Checkout) mounted(tree *Tree) *node {
	root := *tree.root
	root.submodule = c
	return &root
}
