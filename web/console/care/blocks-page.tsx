import type { JSX } from 'preact';
import { ask } from '../api.js';
import { time, words } from '../format.js';
import { type Block, LIST_BLOCKS, UNBLOCK_BUYER, UNBLOCK_NETWORK } from '../generated.js';
import { ActionButton } from '../parts/action-button.js';
import { BuyerLink } from '../parts/links.js';
import { Page } from '../parts/page.js';
import { PagedTable } from '../parts/table.js';
import { usePages } from '../use-query.js';
import { BlockNetwork } from './block-buttons.js';

async function unblock({ kind, value }: Block): Promise<string> {
  await ask<unknown, { value: string }>(kind === 'BUYER' ? UNBLOCK_BUYER : UNBLOCK_NETWORK, { value });
  return `Unblocked ${value}.`;
}

export function BlocksPage(): JSX.Element {
  const blocks = usePages(LIST_BLOCKS, {});
  return (
    <Page
      title="Blocks"
      about="Who may not buy. To block a buyer, find them under Orders."
      actions={<BlockNetwork refresh={blocks.reload} />}
    >
      <div class="card">
        <PagedTable
          pages={blocks}
          keyOf={({ kind, value }) => kind + value}
          empty="Nobody is blocked."
          columns={{
            Blocked: ({ kind, value }) => (kind === 'BUYER' ? <BuyerLink id={value} /> : value),
            Kind: ({ kind }) => words(kind),
            Since: ({ createdAt }) => time(createdAt),
            Reason: ({ reason }) => reason,
          }}
          actions={(block) => (
            <ActionButton
              label="Unblock"
              question={`Unblock ${block.value}?`}
              act={() => unblock(block)}
              refresh={blocks.reload}
            />
          )}
        />
      </div>
    </Page>
  );
}
