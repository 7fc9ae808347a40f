// Buyer ids and SKUs are compared exactly, so they must not start or end with padding.

/** Spaces, and the invisible marks that come with copied text. */
const PADDING = /[\s\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069]/.source;
// The lookbehind keeps a long run of inner spaces from being scanned once for each of them.
const OUTER_PADDING = new RegExp(`^${PADDING}+|(?<!${PADDING})${PADDING}+$`, 'g');

export const unpadded = (text: string): string => text.replace(OUTER_PADDING, '');
