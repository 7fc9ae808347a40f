import type { JSX } from 'preact';
import { ask } from '../api.js';
import { count, money } from '../format.js';
import { ADJUST_STOCK, type LiveItem, type LiveSale } from '../generated.js';
import { ActionButton } from '../parts/action-button.js';
import { Input, type Values } from '../parts/fields.js';
import { Badge, Card } from '../parts/page.js';
import { Table } from '../parts/table.js';
import { nameOf, unitsOf } from './sale.js';

function Restock({ item, refresh }: { item: LiveItem; refresh(): void }): JSX.Element {
  async function restock({ units }: Values, key: string): Promise<string> {
    const changed = await ask(ADJUST_STOCK, { id: item.id, units: Number(units), key });
    return `The stock of ${item.sku} is now ${count(unitsOf(changed, 'stock'))}.`;
  }
  return (
    <ActionButton label="Restock" question={`Restock ${nameOf(item)}`} act={restock} refresh={refresh}>
      <Input
        label="Units to add"
        hint="A negative number withdraws units that nobody holds."
        name="units"
        type="number"
        required
      />
    </ActionButton>
  );
}

export const ItemsCard = ({ sale, refresh }: { sale: LiveSale; refresh(): void }): JSX.Element => (
  <Card title="Items">
    <Table
      rows={sale.items}
      keyOf={({ id }) => id}
      figures={['Price', 'Stock', 'Left']}
      columns={{
        Item: nameOf,
        SKU: ({ sku }) => sku,
        Availability: ({ availability }) => <Badge code={availability} />,
        Price: ({ price }) => money(price, sale.currency),
        Stock: (item) => count(unitsOf(item, 'stock')),
        Left: (item) => count(unitsOf(item, 'remaining')),
      }}
      actions={(item) => <Restock item={item} refresh={refresh} />}
    />
  </Card>
);
