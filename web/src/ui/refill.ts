/** Redraws an element of a growing report without disturbing the person who is reading it. */
import { type Child, fill } from "./dom";

function nodesNamed(root: Node, name: string): Node[] {
  const [walker, nodes] = [document.createTreeWalker(root), [] as Node[]];
  while (walker.nextNode()) {
    if (walker.currentNode.nodeName === name) nodes.push(walker.currentNode);
  }
  return nodes;
}

/**
 * Returns a function that finds the node's replacement: by its text, since rows move, or else by
 * its position.
 */
function remember(root: Node, node: Node | null): () => Node | undefined {
  if (!node || !root.contains(node)) return () => undefined;
  const { nodeName, textContent } = node;
  const alike = (nodes: Node[]): Node[] => nodes.filter((each) => each.textContent === textContent);
  const peers = nodesNamed(root, nodeName);
  const [place, placeAmongAlike] = [peers.indexOf(node), alike(peers).indexOf(node)];
  return () => {
    if (root.contains(node)) return node;
    const now = nodesNamed(root, nodeName);
    if (now[place]?.textContent === textContent) return now[place];
    return alike(now)[placeAmongAlike] ?? now[place];
  };
}

function keepSelection(root: Node): () => void {
  const selection = getSelection();
  if (!selection || selection.isCollapsed) return () => undefined;
  const { anchorNode, anchorOffset, focusNode, focusOffset } = selection;
  const [findAnchor, findFocus] = [remember(root, anchorNode), remember(root, focusNode)];
  const within = (node: Node, offset: number): number =>
    Math.min(offset, node instanceof Text ? node.length : node.childNodes.length);
  return () => {
    const [anchor, focus] = [findAnchor(), findFocus()];
    if (!anchor || !focus) return;
    selection.setBaseAndExtent(
      anchor,
      within(anchor, anchorOffset),
      focus,
      within(focus, focusOffset),
    );
  };
}

/**
 * Like `fill`, but preserves the focus, the text selection, expanded sections and the scroll
 * position.
 */
export function refill(parent: Element, ...children: Child[]): void {
  const wanted = children.filter(Boolean);
  const held = parent.childNodes;
  if (wanted.length === held.length && wanted.every((child, i) => child === held[i])) return;
  const { scrollTop, scrollLeft } = parent;
  const unfolded = [...parent.querySelectorAll("details[open]")].map((each) =>
    remember(parent, each),
  );
  const findFocused = remember(parent, document.activeElement);
  const restoreSelection = keepSelection(parent);
  fill(parent, ...children);
  for (const find of unfolded) (find() as Element | undefined)?.setAttribute("open", "");
  (findFocused() as HTMLElement | undefined)?.focus({ preventScroll: true });
  restoreSelection();
  parent.scrollTo(scrollLeft, scrollTop);
}
