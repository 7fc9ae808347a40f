import type { JSX } from 'preact';
import { ask } from '../api.js';
import { counted } from '../format.js';
import { BLOCK_BUYERS, BLOCK_NETWORK } from '../generated.js';
import { ActionButton } from '../parts/action-button.js';
import { Input, type Values } from '../parts/fields.js';

const Reason = (): JSX.Element => (
  <Input label="Reason" hint="For other operators. Buyers never see it." name="reason" maxLength={500} />
);

export function BlockBuyers({ label, ids }: { label: string; ids: string[] }): JSX.Element {
  async function block({ reason }: Values): Promise<string> {
    const blocked = await ask(BLOCK_BUYERS, { ids, reason });
    return blocked > 0 ? `Blocked ${counted(blocked, 'account')}.` : 'Blocked already.';
  }
  return (
    <ActionButton
      label={label}
      question={`Block ${ids.length === 1 ? ids[0] : counted(ids.length, 'account')}?`}
      isDestructive
      act={block}
    >
      <p>They can then buy in no sale. Their orders stand.</p>
      <Reason />
    </ActionButton>
  );
}

/** Without a `network`, it asks for one. */
export function BlockNetwork({ network, refresh }: { network?: string; refresh?(): void }): JSX.Element {
  async function block(values: Values): Promise<string> {
    const target = network ?? values.network ?? '';
    await ask(BLOCK_NETWORK, { network: target, reason: values.reason });
    return `Blocked ${target}.`;
  }
  return (
    <ActionButton
      label="Block network"
      question={`Block ${network ?? 'a network'}?`}
      isDestructive
      act={block}
      refresh={refresh}
    >
      <p>Nobody there can then buy, honest neighbours included.</p>
      {!network && <Input label="Address or range" hint="Such as 203.0.113.0/24." name="network" required />}
      <Reason />
    </ActionButton>
  );
}
