package agentbox

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"regexp"
	"strings"
)

// A surface has an entry for each thing that another package can depend on, such as
// "field Options.Memory": "int64". It is read from the syntax, so nothing new can be left out.
type surface map[string]string

type surveyor struct {
	found  surface
	values map[string]string // of the constants that the package takes from elsewhere
}

func surfaceOf(header string, sources []string) (surface, error) {
	s := surveyor{surface{}, map[string]string{"math.MaxInt64": fmt.Sprint(int64(math.MaxInt64))}}
	for _, match := range regexp.MustCompile(`(SANDBOX_\w+) =([^,]+),`).FindAllStringSubmatch(header, -1) {
		s.values["C."+match[1]] = match[2]
	}
	for _, source := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if err := s.addDeclaration(declaration); err != nil {
				return nil, err
			}
		}
	}
	return s.found, nil
}

func (s surveyor) addDeclaration(declaration ast.Decl) (err error) {
	if function, ok := declaration.(*ast.FuncDecl); ok {
		s.addFunction(function)
		return nil
	}
	group := declaration.(*ast.GenDecl)
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			err = firstError(err, s.addType(spec))
		case *ast.ValueSpec:
			err = firstError(err, s.addValues(group.Tok, spec))
		}
	}
	return err
}

func (s surveyor) addFunction(function *ast.FuncDecl) {
	if !function.Name.IsExported() {
		return
	}
	if function.Recv == nil {
		s.found["func "+function.Name.Name] = typeParameters(function.Type.TypeParams) + spell(function.Type)
		return
	}
	receiver := types.ExprString(function.Recv.List[0].Type)
	if owner := strings.TrimPrefix(receiver, "*"); ast.IsExported(owner) {
		s.found["method "+owner+"."+function.Name.Name] = "(" + receiver + ") " + spell(function.Type)
	}
}

func (s surveyor) addType(spec *ast.TypeSpec) error {
	name, form := spec.Name.Name, typeParameters(spec.TypeParams)
	if !ast.IsExported(name) {
		return nil
	}
	if spec.Assign.IsValid() {
		form += "= "
	}
	switch body := spec.Type.(type) {
	case *ast.StructType:
		s.found["type "+name] = form + "struct"
		return s.addFields(name, body.Fields.List)
	case *ast.InterfaceType:
		s.found["type "+name] = form + "interface"
		for _, method := range body.Methods.List { // unexported ones too, which bind implementers
			label := types.ExprString(method.Type)
			if len(method.Names) > 0 {
				label = method.Names[0].Name
			}
			s.found["requirement "+name+"."+label] = spell(method.Type)
		}
	default:
		s.found["type "+name] = form + spell(body)
	}
	return nil
}

func (s surveyor) addFields(owner string, fields []*ast.Field) error {
	if len(fields) == 0 || len(fields[0].Names) == 0 || types.ExprString(fields[0].Type) != "growable" {
		return fmt.Errorf("%s can't grow: start it with `_ growable`", owner)
	}
	for _, field := range fields {
		form := spell(field.Type)
		if field.Tag != nil {
			form += " " + field.Tag.Value
		}
		if len(field.Names) == 0 {
			if !ast.IsExported(strings.TrimPrefix(form, "*")) {
				return fmt.Errorf("%s embeds a type whose fields and methods can't be pinned", owner)
			}
			s.found["embedded "+owner+"."+strings.TrimPrefix(form, "*")] = form
		}
		for _, name := range field.Names {
			if name.IsExported() {
				s.found["field "+owner+"."+name.Name] = form
			}
		}
	}
	return nil
}

func (s surveyor) addValues(kind token.Token, spec *ast.ValueSpec) error {
	for i, name := range spec.Names {
		if !name.IsExported() {
			continue
		}
		form, value := "untyped", ""
		if i < len(spec.Values) {
			value = types.ExprString(spec.Values[i])
		}
		switch {
		case spec.Type != nil:
			form = spell(spec.Type)
		case strings.HasPrefix(value, "errors.New("):
			form = "error"
		case kind == token.VAR:
			return fmt.Errorf("%s needs its type written out", name)
		}
		if kind == token.CONST {
			override(&value, s.values[value])
			constant, err := types.Eval(token.NewFileSet(), nil, token.NoPos, value)
			if err != nil {
				return fmt.Errorf("the value of %s can't be pinned: %w", name, err)
			}
			form += " = " + constant.Value.ExactString()
		}
		s.found[kind.String()+" "+name.Name] = form
	}
	return nil
}

// spell leaves out what no caller can see: the names of parameters, and of unexported types.
func spell(expression ast.Expr) string {
	ast.Inspect(expression, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr, *ast.StructType, *ast.InterfaceType:
			return false
		case *ast.FieldList:
			node.List = withoutNames(node.List)
		case *ast.Ident:
			if !node.IsExported() && types.Universe.Lookup(node.Name) == nil {
				node.Name = "_"
			}
		}
		return true
	})
	return types.ExprString(expression)
}

func withoutNames(fields []*ast.Field) (bare []*ast.Field) {
	for _, field := range fields {
		for i := 0; i < max(len(field.Names), 1); i++ {
			bare = append(bare, &ast.Field{Type: field.Type})
		}
	}
	return bare
}

func typeParameters(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	return "[" + strings.TrimPrefix(types.ExprString(&ast.FuncType{Params: list}), "func") + "] "
}
