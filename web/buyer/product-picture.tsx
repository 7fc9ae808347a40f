import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { SaleItem } from '../../src/client/index.js';

export function ProductPicture({ product: { name, imageUrl } }: Pick<SaleItem, 'product'>): VNode {
  const [brokenUrl, setBrokenUrl] = useState<string>();
  if (imageUrl && imageUrl !== brokenUrl)
    return <img class="picture" src={imageUrl} alt={name} onError={() => setBrokenUrl(imageUrl)} />;
  return (
    <svg class="picture missing" viewBox="-36 -36 96 96" aria-hidden="true">
      <path d="M4 8h16l1 14H3zM8 11V6a4 4 0 0 1 8 0v5" />
    </svg>
  );
}
