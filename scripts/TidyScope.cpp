// A clang-tidy "check" that reports nothing. It keeps the others from loading and walking all of
// the precompiled header, which holds no code of ours and would take most of their time.

#include "clang-tidy/ClangTidyCheck.h"
#include "clang-tidy/ClangTidyModule.h"

using namespace clang;
using namespace clang::tidy;
using ast_matchers::MatchFinder;

namespace {

struct OwnCodeOnly : ClangTidyCheck {
  using ClangTidyCheck::ClangTidyCheck;

  void registerMatchers(MatchFinder *finder) override {
    finder->addMatcher(ast_matchers::translationUnitDecl(), this);
  }

  // The translation unit is matched before anything in it is visited.
  void check(const MatchFinder::MatchResult &result) override {
    std::vector<Decl *> own;
    for (Decl *decl : result.Context->getTranslationUnitDecl()->noload_decls())
      if (!decl->isFromASTFile() && !result.SourceManager->isInSystemHeader(decl->getLocation()))
        own.push_back(decl);
    result.Context->setTraversalScope(own);
  }
};

struct Module : ClangTidyModule {
  void addCheckFactories(ClangTidyCheckFactories &factories) override {
    factories.registerCheck<OwnCodeOnly>("hlogpu-own-code-only");
  }
};

const ClangTidyModuleRegistry::Add<Module> module("hlogpu", "Narrows what the checks visit");

} // namespace
