/**
 * Case folding for searches. It folds letter by letter, unlike `toLowerCase`, so a substring folds
 * the same alone as within the whole name. src/base/case_fold.c folds the same way.
 */
export function caseFold(text: string): string {
  return text.replaceAll("İ", "i").toLowerCase().replaceAll("ς", "σ");
}
