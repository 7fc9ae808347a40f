import {
  GraphQLIncludeDirective,
  type GraphQLResolveInfo,
  GraphQLSkipDirective,
  getDirectiveValues,
  Kind,
  type SelectionNode,
} from 'graphql';

/** Whether the caller asks for the field `name` of the resolver's result, which must be of an object type. */
export function selects(
  { fieldNodes, fragments, variableValues }: GraphQLResolveInfo,
  name: string,
): boolean {
  const isIncluded = (node: SelectionNode): boolean =>
    getDirectiveValues(GraphQLSkipDirective, node, variableValues)?.if !== true &&
    getDirectiveValues(GraphQLIncludeDirective, node, variableValues)?.if !== false;

  const leadsToField = (node: SelectionNode): boolean => {
    if (node.kind === Kind.FIELD) return node.name.value === name && isIncluded(node);
    const fragment = node.kind === Kind.INLINE_FRAGMENT ? node : fragments[node.name.value];
    return isIncluded(node) && !!fragment?.selectionSet.selections.some(leadsToField);
  };
  return fieldNodes.some((node) => isIncluded(node) && node.selectionSet?.selections.some(leadsToField));
}
