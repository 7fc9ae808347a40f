/** Options for an `LRUCache` that grows with its entries. With `max`, it would allocate room for all of them at once. */
export const upTo = (entries: number) => ({ maxSize: entries, sizeCalculation: () => 1 });
