package crash_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

// eachSource parses the files of the product.
func eachSource(t *testing.T, visit func(path string, files *token.FileSet, file *ast.File)) {
	root, files := filepath.Clean(testenv.Root()), token.NewFileSet()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		apart := []string{"testdata", "testenv", "bench", "crash", ".git"}
		if entry.IsDir() && slices.Contains(apart, entry.Name()) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err == nil {
			visit(path, files, file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// started returns the function that a node runs on a new goroutine, or nil.
func started(node ast.Node) ast.Expr {
	switch node := node.(type) {
	case *ast.GoStmt:
		return node.Call.Fun
	case *ast.CallExpr:
		method, ok := node.Fun.(*ast.SelectorExpr)
		if ok && len(node.Args) > 0 && slices.Contains([]string{"Go", "TryGo", "AfterFunc"}, method.Sel.Name) {
			return node.Args[len(node.Args)-1]
		}
	}
	return nil
}

func guarded(function ast.Expr) bool {
	literal, ok := function.(*ast.FuncLit)
	if !ok || len(literal.Body.List) == 0 {
		return false
	}
	first, ok := literal.Body.List[0].(*ast.DeferStmt)
	return ok && types.ExprString(first.Call) == "crash.Guard()"
}

func TestEveryGoroutineIsGuarded(t *testing.T) {
	count := 0
	eachSource(t, func(_ string, files *token.FileSet, file *ast.File) {
		for node := range ast.Preorder(file) {
			function := started(node)
			if function == nil {
				continue
			}
			count++
			if !guarded(function) {
				t.Errorf("%v: a panic here would leave a GPU sampling; begin the goroutine with defer crash.Guard()",
					files.Position(node.Pos()))
			}
		}
	})
	if count < 10 {
		t.Errorf("found only %d goroutines", count)
	}
}
